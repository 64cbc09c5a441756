#!/bin/sh
# Prints the file $REPLY, with TAG replaced by the name of the request's tags.
PATH=/usr/bin:/bin
for arg; do
  case $arg in --system-prompt-file=*) tag=$(sed -n 's/.*<\(g[0-9a-f]*\):user>.*/\1/p' "${arg#*=}") ;; esac
done
cat >/dev/null
LC_ALL=C sed "s/TAG/$tag/g" "$REPLY"
