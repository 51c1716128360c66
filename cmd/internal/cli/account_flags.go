package cli

import (
	"github.com/spf13/pflag"

	"github.com/belfry-mq/belfry/broker"
)

func addAccess(flags *pflag.FlagSet, a *broker.Access) {
	flags.StringVar(&a.CertificateFile, "tls-cert", "", "`file` with the certificate of the client port, and those above it")
	flags.StringVar(&a.KeyFile, "tls-key", "", "`file` with its key")
	flags.StringVar(&a.ClientCAFile, "tls-client-ca", "", "`file` with the authorities of certificates that clients sign in with")
	flags.StringVar(&a.AdminTokenFile, "admin-token-file", "", "`file` with a token for the account admin, which is made if need be (stored)")
	flags.BoolVar(&a.Insecure, "insecure", false, "serve other machines even while there are no accounts")
	flags.StringSliceVar(&a.TrustedProxies, "trusted-proxy", nil, "`addresses` or ranges whose X-Forwarded headers count")
	flags.StringSliceVar(&a.Hosts, "allow-host", nil, "further `names` of this node, for those who have not signed in")
	flags.StringVar(&a.AuditFile, "audit-log", "", "`file` for the audit log (default: the node's own log)")
}
