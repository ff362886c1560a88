#!/bin/sh
# Pipes, a writer ended by SIGPIPE, a subshell, a background job and a trap.
set -eu

seq 20000 | sed 's/.*\(.\)$/\1/' | sort | uniq -c | gzip | gzip -d
yes | head -n 3
(echo "from a subshell" >note) &
wait
cat note
trap 'echo trapped' USR1
kill -USR1 $$
