#!/bin/bash
# Fetches this machine's bundle, runs it, and tells CloudFormation how that went.
set -euo pipefail
set -a
# shellcheck source=/dev/null
. /etc/pleach/stack.env
INSTANCE=$(cat /var/lib/cloud/data/instance-id)
set +a

status=FAILURE
report() {
    # It is refused, with no harm, when a machine is added between updates.
    aws cloudformation signal-resource --stack-name "$STACK" --logical-resource-id "$GROUP" \
        --unique-id "$INSTANCE" --status "$status" || true
    # Its group then replaces it. The delay is for reading its log.
    [[ -e /etc/pleach/serving ]] || shutdown -h +10
}
trap report EXIT

cd /etc/pleach
for _ in {1..30}; do
    aws s3 cp --only-show-errors "$BUNDLE" bundle.tar && break
    sleep 10
done
sha256sum --check <<<"$BUNDLE_SHA256  bundle.tar"
mkdir -p bundle
tar -xf bundle.tar -C bundle
bundle/run.sh boot
status=SUCCESS
