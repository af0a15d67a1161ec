#!/bin/bash
# A controller. It keeps no state, so each one runs `kubeadm init` against the same etcd.
set -euo pipefail
# shellcheck source=SCRIPTDIR/common.sh
. "${0%/*}/common.sh"

calico=https://raw.githubusercontent.com/projectcalico/calico/v3.31.3/manifests
export KUBECONFIG=/etc/kubernetes/admin.conf

# Two controllers that start together can trip each other, so it can be run again. A reset leaves external etcd alone.
initialise() {
    kubeadm reset --force --skip-phases remove-etcd-member >/dev/null 2>&1 || true
    save_keys ca "$pki/ca.crt" "$pki/ca.key" &&
        save_keys etcd-ca "$pki/etcd/ca.crt" "$pki/etcd/ca.key" &&
        save_keys front-proxy-ca "$pki/front-proxy-ca.crt" "$pki/front-proxy-ca.key" &&
        save_keys service-account "$pki/sa.pub" "$pki/sa.key" &&
        kubeadm init phase certs apiserver-etcd-client --config kubeadm-etcd-client.yaml &&
        kubeadm init --config kubeadm.yaml --skip-token-print --skip-phases show-join-command \
            --ignore-preflight-errors ExternalEtcdVersion # It needs every member, where a quorum is enough.
}

# Leaves a token for workers, which outlasts several runs.
publish() {
    local token hash
    token=$(kubeadm token create --ttl 2h --description 'For new workers') &&
        hash=$(openssl x509 -pubkey -noout -in "$pki/ca.crt" | openssl pkey -pubin -outform der | sha256sum) &&
        printf '{"token": "%s", "hash": "%s", "at": %s}' "$token" "${hash%% *}" "$(date +%s)" |
        aws secretsmanager put-secret-value --secret-id "${SECRETS}join" --secret-string file:///dev/stdin >/dev/null
}

# Secrets Manager keeps each version for a day, and takes about 100. So only one controller writes in each round.
republish() {
    local at
    at=$(secret join | jq '.at // 0') || at=0
    (($(date +%s) - at < 1500)) || publish
}

# A Node whose machine is gone would keep Calico's pods and its address for ever. Any failure deletes nothing.
prune() {
    local nodes node state alive
    nodes=$(kubectl get nodes --no-headers)
    while read -r node state _; do
        [[ $node == i-* && $state != Ready* ]] || continue
        alive=$(aws ec2 describe-instances --output text --query 'Reservations[].Instances[].InstanceId' --filters \
            "Name=instance-id,Values=$node" Name=instance-state-name,Values=pending,running,stopping,stopped,shutting-down)
        [[ -n $alive ]] || kubectl delete node "$node" --ignore-not-found
    done <<<"$nodes"
}

boot() {
    local file job
    install_packages
    for file in kubeadm.yaml kubeadm-etcd-client.yaml; do
        fill "bundle/$file" >"$file"
    done
    retry initialise
    mark_serving
    schedule republish '*:0/30' 10m
    schedule prune minutely 30s
    schedule renew monthly 7d
    retry publish
    for file in "$calico/operator-crds.yaml" "$calico/tigera-operator.yaml" bundle/calico.json; do
        retry kubectl apply --server-side --force-conflicts --filename "$file"
    done
    if [[ -f bundle/pleach.yaml ]]; then
        fill bundle/pleach.yaml >pleach.yaml
        job=$(retry kubectl create --filename pleach.yaml --output name)
        kubectl wait --namespace kube-system --for condition=Complete --timeout 10m "$job"
    fi
    await_node
}

renew() {
    kubeadm certs renew all --config kubeadm.yaml
    kubeadm certs renew apiserver-etcd-client --config kubeadm-etcd-client.yaml
    crictl ps --quiet --name '^kube-(apiserver|controller-manager|scheduler)$' --label io.kubernetes.pod.namespace=kube-system |
        xargs --no-run-if-empty crictl stop
}

main "$1"
