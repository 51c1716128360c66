# Every flag of "belfry serve" can be a key here: see /usr/share/doc/belfry/docs/configuration.md.
# After a change: belfry config check /etc/belfry/belfry.yaml && systemctl restart belfry

# Any other address needs an account first, and should have TLS: see access.md.
listen: 127.0.0.1:8470

# The service can write only here and in /var/log/belfry.
data: /var/lib/belfry

# Files with secrets should belong to root:belfry, with mode 640.
#admin-token-file: /etc/belfry/admin
#tls-cert: /etc/belfry/cert.pem
#tls-key: /etc/belfry/key.pem
#audit-log: /var/log/belfry/audit.json

# To join a cluster, set these before the first start: see cluster.md.
#peer-listen: 10.0.0.2:8471
#token-file: /etc/belfry/token
#join: [10.0.0.1:8471]
