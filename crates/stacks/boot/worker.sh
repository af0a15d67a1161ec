#!/bin/bash
# A worker. It joins with the token that a controller has last left.
set -euo pipefail
# shellcheck source=SCRIPTDIR/common.sh
. "${0%/*}/common.sh"

join_cluster() {
    local both token hash
    kubeadm reset --force >/dev/null 2>&1 || true
    both=$(secret join) &&
        token=$(jq --exit-status --raw-output .token <<<"$both") &&
        hash=$(jq --exit-status --raw-output .hash <<<"$both") &&
        (umask 077 && fill bundle/kubeadm.yaml "$token" "$hash" >/run/kubeadm.yaml) &&
        kubeadm join --config /run/kubeadm.yaml
}

boot() {
    install_packages
    retry join_cluster
    mark_serving
    rm /run/kubeadm.yaml
    await_node
}

main "$1"
