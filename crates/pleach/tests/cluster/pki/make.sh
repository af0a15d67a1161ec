#!/usr/bin/env bash
# Makes the certificates of connecting.rs, which guard nothing but a test's own API server.
# It needs faketime, and OpenSSL 3.0 or 3.1, because later releases no longer make X.509 v1 certificates.
set -euo pipefail
cd "$(dirname "$0")"

openssl() { faketime 2020-01-01 openssl "$@"; }
key() { openssl ecparam -genkey -noout -name "$2" -out "$1.key"; }
self_signed() {
    openssl req -x509 -new -days 36500 -key "$1.key" -out "$1.crt" -subj "/CN=$1" \
        -addext "subjectAltName=DNS:$1.test" "${@:2}"
}
client() {
    openssl req -new -key "$1.key" -subj "/CN=$1/O=system:masters" |
        openssl x509 -req -days 36500 -CA own-ca.crt -CAkey own-ca.key -set_serial "$2" -out "$1.crt"
}

key own-ca prime256v1 && self_signed own-ca
key p521-server secp521r1 && self_signed p521-server
key clients-only prime256v1 && self_signed clients-only -addext extendedKeyUsage=clientAuth
key v1-client prime256v1 && client v1-client 1
key p521-client secp521r1 && client p521-client 2
key signed-by-p521 prime256v1
self_signed signed-by-p521 -CA p521-server.crt -CAkey p521-server.key -addext basicConstraints=CA:FALSE
key expired prime256v1
openssl req -new -key expired.key -subj /CN=expired -addext subjectAltName=DNS:expired.test \
    -addext basicConstraints=CA:TRUE | openssl x509 -req -days -1 -key expired.key -copy_extensions copy -out expired.crt
for pair in expired:expired leaf:signed-by-p521; do
    name=signed-by-${pair%:*} issuer=${pair#*:}
    key "$name" prime256v1
    self_signed "$name" -CA "$issuer.crt" -CAkey "$issuer.key" -addext basicConstraints=CA:FALSE
done
