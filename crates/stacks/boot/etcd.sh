#!/bin/bash
# An etcd member, under a kubelet that belongs to no cluster.
set -euo pipefail
# shellcheck source=SCRIPTDIR/common.sh
. "${0%/*}/common.sh"

certificates=(etcd-server etcd-peer etcd-healthcheck-client)

find_device() {
    for device in "/dev/disk/by-id/nvme-Amazon_Elastic_Block_Store_${VOLUME/-/}" /dev/xvdf; do
        [[ -b $device ]] && return
    done
    return 1
}

attach() {
    # The last machine may still hold it.
    find_device || aws ec2 attach-volume --volume-id "$VOLUME" --instance-id "$INSTANCE" --device /dev/sdf >/dev/null
}

mount_volume() {
    retry attach
    retry find_device
    format_if_blank "$device"
    mkdir -p /var/lib/etcd
    echo "UUID=$(blkid --probe --match-tag UUID --output value "$device") /var/lib/etcd ext4 defaults,nofail 0 2" >>/etc/fstab
    mount "$device" /var/lib/etcd
}

# A volume can be enlarged under a running machine.
grow() {
    resize2fs "$(findmnt --noheadings --output SOURCE /var/lib/etcd)"
}

is_listening() {
    [[ -n $(ss --no-header --listening --tcp 'sport = :2380') ]]
}

boot() {
    install_packages
    mount_volume
    local members check=(curl --fail --silent --max-time 5 http://127.0.0.1:2381/health)
    read -ra members <<<"$MEMBERS"
    # At creation the members start in turn, so the first ones cannot have a quorum yet.
    if [[ ! -d /var/lib/etcd/data/member ]] && ((MEMBER < ${#members[@]} / 2)); then
        check=(is_listening)
    fi

    retry save_keys etcd-ca "$pki/etcd/ca.crt" "$pki/etcd/ca.key"
    fill bundle/kubeadm.yaml >kubeadm.yaml
    for name in "${certificates[@]}"; do
        kubeadm init phase certs "$name" --config kubeadm.yaml
    done
    kubeadm init phase etcd local --config kubeadm.yaml

    mkdir -p /etc/systemd/system/kubelet.service.d
    printf '%s\n' '[Unit]' 'RequiresMountsFor=/var/lib/etcd' '[Service]' 'ExecStart=' \
        'ExecStart=/usr/bin/kubelet --config=/etc/pleach/bundle/kubelet.yaml' \
        >/etc/systemd/system/kubelet.service.d/20-etcd.conf
    schedule renew monthly 7d
    schedule grow '*:0/10' 1m
    systemctl restart kubelet
    mark_serving
    retry "${check[@]}"
}

# etcd reads its certificates anew for each connection.
renew() {
    for name in "${certificates[@]}"; do
        kubeadm certs renew "$name" --config kubeadm.yaml
    done
}

main "$1"
