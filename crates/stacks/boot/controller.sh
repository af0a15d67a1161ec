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
        kubeadm init --config kubeadm.yaml --skip-token-print --skip-phases show-join-command
}

# Leaves a token for workers, which outlasts several runs.
publish() {
    local token hash
    token=$(kubeadm token create --ttl 2h --description 'For new workers') &&
        hash=$(openssl x509 -pubkey -noout -in "$pki/ca.crt" | openssl pkey -pubin -outform der | sha256sum) &&
        printf '{"token": "%s", "hash": "%s"}' "$token" "${hash%% *}" |
        aws secretsmanager put-secret-value --secret-id "${SECRETS}join" --secret-string file:///dev/stdin >/dev/null
}

boot() {
    local file job
    install_packages
    for file in kubeadm.yaml kubeadm-etcd-client.yaml; do
        fill "bundle/$file" >"$file"
    done
    retry initialise
    for file in "$calico/operator-crds.yaml" "$calico/tigera-operator.yaml" bundle/calico.json; do
        retry kubectl apply --server-side --force-conflicts --filename "$file"
    done
    if [[ -f bundle/pleach.yaml ]]; then
        fill bundle/pleach.yaml >pleach.yaml
        job=$(retry kubectl create --filename pleach.yaml --output name)
        kubectl wait --namespace kube-system --for condition=Complete --timeout 10m "$job"
    fi
    retry publish
    schedule publish '*:0/30' 10m
    schedule renew monthly 7d
}

renew() {
    kubeadm certs renew all --config kubeadm.yaml
    kubeadm certs renew apiserver-etcd-client --config kubeadm-etcd-client.yaml
    crictl ps --quiet --name '^kube-(apiserver|controller-manager|scheduler)$' --label io.kubernetes.pod.namespace=kube-system |
        xargs --no-run-if-empty crictl stop
}

main "$1"
