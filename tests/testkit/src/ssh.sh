#!/bin/sh
# The real ssh, with the config of the test server whose folder links to this file.
exec /usr/bin/ssh -F "${0%/bin/ssh}/config" "$@"
