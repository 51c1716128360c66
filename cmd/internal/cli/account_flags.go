package cli

import (
	"io"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/belfry-mq/belfry/broker"
	"github.com/belfry-mq/belfry/broker/account"
	"github.com/belfry-mq/belfry/wsn/secret"
	"github.com/belfry-mq/belfry/wsn/units"
)

func addAccess(flags *pflag.FlagSet, a *broker.Access) {
	flags.StringVar(&a.CertFile, "tls-cert", "", "`file` with the certificate of the client port, and those above it")
	flags.StringVar(&a.KeyFile, "tls-key", "", "`file` with its key")
	flags.StringVar(&a.ClientCAFile, "tls-client-ca", "", "`file` with the authorities of certificates that clients sign in with")
	flags.StringVar(&a.AdminTokenFile, "admin-token-file", "", "`file` with a token for the account admin, which is made if need be (stored)")
	flags.BoolVar(&a.Insecure, "insecure", false, "serve other machines even while there are no accounts")
	flags.StringSliceVar(&a.TrustedProxies, "trusted-proxy", nil, "`addresses` or ranges whose X-Forwarded headers count")
	flags.StringSliceVar(&a.Hosts, "allow-host", nil, "further `names` of this node, for those who have not signed in")
	flags.StringVar(&a.AuditFile, "audit-log", "", "`file` for the audit log (default: the node's own log)")
}

// accountFlags are those that describe an account.
type accountFlags struct {
	cmd *cobra.Command
	account.Rights
	passwordFile                 string
	digest, newToken, noPassword bool
	revoked                      []string
}

func addAccountFlags(cmd *cobra.Command) *accountFlags {
	f, flags := &accountFlags{cmd: cmd}, cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.Role, "role", "", "`role`: client, read-only or admin")
	flags.StringArrayVar(&f.Publish, "publish", nil, "`topics` that it may publish on; '*//.' is all")
	flags.StringArrayVar(&f.Subscribe, "subscribe", nil, "`topics` that it may read")
	flags.StringSliceVar(&f.Call, "call", nil, "`services` that it may call; '*' is all")
	flags.StringSliceVar(&f.Serve, "serve", nil, "`services` that it may advertise instances of")
	flags.StringSliceVar(&f.Control, "control", nil, "`sources` whose devices it may call through the broker")
	flags.BoolVar(&f.newToken, "new-token", false, "give it a token, and print that")
	flags.StringVar(&f.passwordFile, "new-password-file", "", "`file` with its password, or - for standard input")
	flags.BoolVar(&f.digest, "digest", false, "keep the password itself, which HTTP Digest and PasswordDigest need")
	flags.StringSliceVar(&f.Addresses, "address", nil, "`ranges` whose clients are this account without signing in")
	flags.StringArrayVar(&f.Certificates, "certificate", nil, "`name` in a client certificate that signs in as it")
	flags.Float64Var(&f.MessagesPerSecond, "rate", 0, "`messages` that it may publish in a second, at each home")
	flags.Int64Var(&f.MaxSubscriptions, "max-subscriptions", 0, "`number` of subscriptions that it may have in each home")
	flags.Int64Var(&f.MaxPullPoints, "max-pullpoints", 0, "`number` of PullPoints, likewise")
	flags.Int64Var(&f.MaxRegistrations, "max-registrations", 0, "`number` of registrations")
	flags.Var((*units.Quota)(&f.MailboxQuotaBytes), "mailbox-quota", "`size` of each of its mailboxes")
	return f
}

func (f *accountFlags) change() (change accountChange, err error) {
	change = accountChange{}
	list := func(items []string) []string {
		return slices.DeleteFunc(append([]string{}, items...), func(item string) bool { return item == "" })
	}
	set := func(flag, key string, value any) {
		if f.cmd.Flags().Changed(flag) {
			change[key] = value
		}
	}
	set("role", "role", f.Role)
	set("publish", "publish", list(f.Publish))
	set("subscribe", "subscribe", list(f.Subscribe))
	set("call", "call", list(f.Call))
	set("serve", "serve", list(f.Serve))
	set("control", "control", list(f.Control))
	set("address", "addresses", list(f.Addresses))
	set("certificate", "certificates", list(f.Certificates))
	set("rate", "messages_per_second", f.MessagesPerSecond)
	set("max-subscriptions", "max_subscriptions", f.MaxSubscriptions)
	set("max-pullpoints", "max_pullpoints", f.MaxPullPoints)
	set("max-registrations", "max_registrations", f.MaxRegistrations)
	set("mailbox-quota", "mailbox_quota_bytes", f.MailboxQuotaBytes)
	set("digest", "digest", f.digest)
	set("revoke-token", "remove_tokens", f.revoked)
	if f.newToken {
		change["add_token"] = newToken()
	}
	switch {
	case f.noPassword:
		change["password"] = ""
	case f.passwordFile != "":
		change["password"], err = passwordIn(f.cmd, f.passwordFile)
	}
	return change, err
}

// passwordIn reads a file, or with "-" the standard input.
func passwordIn(cmd *cobra.Command, file string) (string, error) {
	if file != "-" {
		return oneLine(secret.ReadFile(file))
	}
	text, err := io.ReadAll(io.LimitReader(asUTF8(cmd.InOrStdin()), 4096))
	return oneLine(string(text), err)
}
