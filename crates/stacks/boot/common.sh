# shellcheck shell=bash
# What every role does. The capitalised variables come from /etc/pleach/stack.env.

# shellcheck disable=SC2034 # The roles use it.
pki=/etc/kubernetes/pki

# Tries a command every 10 seconds, for 10 minutes.
retry() {
    local attempt
    for attempt in {1..60}; do
        "$@" && return
        echo "Attempt $attempt failed: $1" >&2
        sleep 10
    done
    return 1
}

install_packages() {
    local repository=https://pkgs.k8s.io/core:/stable:/v${VERSION%.*}/rpm
    printf '%s\n' '[kubernetes]' 'name=Kubernetes' "baseurl=$repository/" 'enabled=0' 'priority=1' 'gpgcheck=1' \
        "gpgkey=$repository/repodata/repomd.xml.key" >/etc/yum.repos.d/kubernetes.repo
    retry dnf install --assumeyes --enablerepo=kubernetes containerd iptables-nft iproute-tc jq cri-tools \
        "kubelet-$VERSION" "kubeadm-$VERSION" "kubectl-$VERSION"

    printf '%s\n' overlay br_netfilter >/etc/modules-load.d/kubernetes.conf
    modprobe --all overlay br_netfilter
    printf '%s = 1\n' net.ipv4.ip_forward net.bridge.bridge-nf-call-iptables >/etc/sysctl.d/90-kubernetes.conf
    sysctl --quiet --system

    mkdir -p /etc/containerd
    printf '%s\n' 'version = 2' \
        '[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]' 'runtime_type = "io.containerd.runc.v2"' \
        '[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]' 'SystemdCgroup = true' \
        >/etc/containerd/config.toml
    echo 'runtime-endpoint: unix:///run/containerd/containerd.sock' >/etc/crictl.yaml
    systemctl enable containerd kubelet
    systemctl restart containerd
}

secret() {
    aws secretsmanager get-secret-value --secret-id "$SECRETS$1" --query SecretString --output text
}

# Saves the secret $1: its public part as $2, and its private part as $3.
save_keys() {
    local both
    both=$(secret "$1") || return
    mkdir -p "${2%/*}" &&
        jq --exit-status --raw-output .public <<<"$both" >"$2" &&
        (umask 077 && jq --exit-status --raw-output .private <<<"$both" >"$3")
}

# Prints the file $1 with its stand-ins replaced. A token may follow, and then the hash of the CA.
fill() {
    local line address number endpoint=${ENDPOINT:-}
    while IFS= read -r line; do
        if [[ $line == *' # at boot' ]]; then
            line=${line% # at boot}
            line=${line/%192.0.2.1/$ADDRESS}
            line=${line/node.invalid/$INSTANCE}
            line=${line/endpoint.invalid/${endpoint,,}}
            line=${line/000000.0000000000000000/${2:-}}
            line=${line/%sha256:*/sha256:${3:-}}
            number=10
            for address in ${MEMBERS:-}; do
                line=${line//"198.51.100.$number:"/$address:}
                number=$((number + 1))
            done
        fi
        printf '%s\n' "$line"
    done <"$1"
}

# Runs `run.sh $1` at the calendar times $2, each up to $3 late.
schedule() {
    printf '%s\n' '[Service]' 'Type=oneshot' 'EnvironmentFile=/etc/pleach/stack.env' \
        "ExecStart=/etc/pleach/bundle/run.sh $1" >"/etc/systemd/system/pleach-$1.service"
    printf '%s\n' '[Timer]' "OnCalendar=$2" "RandomizedDelaySec=$3" 'Persistent=true' \
        '[Install]' 'WantedBy=timers.target' >"/etc/systemd/system/pleach-$1.timer"
    systemctl daemon-reload
    systemctl enable --now "pleach-$1.timer"
}

# Formats the device $1 only if it can be read and has nothing on it. A new encrypted volume does not read as zeros.
format_if_blank() {
    local found=0
    dd if="$1" of=/dev/null bs=1M count=1 status=none || return
    blkid --probe "$1" >/dev/null || found=$?
    ((found == 2)) || return "$found"
    if dumpe2fs -h -o superblock=32768 -o blocksize=4096 "$1" >/dev/null 2>&1; then
        echo "$1 has a file system whose first superblock is damaged; repair it with e2fsck" >&2
        return 1
    fi
    mkfs.ext4 -q -b 4096 "$1"
}

# From here on the machine is of use, so a failure does not shut it down.
mark_serving() {
    touch /etc/pleach/serving
}

await_node() {
    retry kubectl --kubeconfig /etc/kubernetes/kubelet.conf wait "node/$INSTANCE" --for condition=Ready --timeout 0s
}

# Does the step $1 of a role.
main() {
    cd "${0%/*}/.." || return
    read -r ADDRESS _ < <(hostname --all-ip-addresses)
    "$1"
}
