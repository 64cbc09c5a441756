# A stand-in MCP server. It logs what it reads to `log`, and runs $START first, $LIST for a list and $CALL for a call.
# $HELLO answers `initialize` in its place, and $OTHER gets every other message.
reply() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
refuse() { printf '{"jsonrpc":"2.0","id":%s,"error":{"code":%s,"message":"No"}}\n' "$id" "$1"; }
say() { reply "{\"content\":[{\"type\":\"text\",\"text\":\"$1\"}]}"; }
echo $$ >>pids
eval "$START"
while IFS= read -r line; do
  printf '%s\n' "$line" >>log
  id=${line#*\"id\":}; id=${id%%,*}
  token=${line#*\"progressToken\":}; token=${token%%[,\}]*}
  name=${line#*\"name\":\"}; name=${name%%\"*}
  case $line in
    *'"method":"initialize"'*)
      if [ "$HELLO" ]; then eval "$HELLO"; continue; fi
      info="{\"name\":\"${REPORTED-stand-in}\",\"version\":\"1\"}"
      reply "{\"protocolVersion\":\"2025-06-18\",\"capabilities\":{\"tools\":{}},\"serverInfo\":$info}" ;;
    *'"method":"tools/list"'*) eval "$LIST" ;;
    *'"method":"tools/call"'*) eval "$CALL" ;;
    *) eval "$OTHER" ;;
  esac
done
eval "$END"
