# Shell functions that start the project's services inside a test sandbox, and wait until they are ready.

listeners() {
  { grep -h ' 0A ' /proc/net/tcp /proc/net/tcp6; grep ' 00010000 ' /proc/net/unix; } 2>/dev/null | wc -l
}

# A service is ready when its command returns, a second after it has begun to listen, or after 20 seconds.
start_service() {
  before=$(listeners) waited=0 listening=0
  (eval "$1") >"$TMPDIR/service.log" 2>&1 &
  service=$!
  while kill -0 "$service" 2>/dev/null; do
    [ "$(listeners)" -gt "$before" ] && listening=$((listening + 1))
    waited=$((waited + 1))
    if [ "$listening" -gt 20 ] || [ "$waited" -gt 400 ]; then return; fi
    sleep 0.05
  done
  wait "$service" || { cat "$TMPDIR/service.log"; echo "The service did not start: $1"; exit 69; }
}
