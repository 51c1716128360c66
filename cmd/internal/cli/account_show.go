package cli

import (
	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/broker/account"
	"github.com/belfry-mq/belfry/wsn/units"
)

func listAccountsCommand() *cobra.Command {
	view := listView[account.Account]{"There are no accounts, so anybody may do anything.", "NAME,ROLE,SIGNS IN BY,PUBLISH,SUBSCRIBE,CALL,SERVE", func(a account.Account) []any {
		return []any{a.Name, a.Role, waysIn(a), shortened(textOf(a.Publish)), shortened(textOf(a.Subscribe)), shortened(textOf(a.Call)), shortened(textOf(a.Serve))}
	}}
	cmd := &cobra.Command{Use: "list", Short: "List the accounts", Args: cobra.NoArgs}
	return operate(cmd, func(o *operator, _ []string) error { return view.list(o, "/accounts", nil) }).cmd
}

func waysIn(a account.Account) (ways []string) {
	for i, has := range []bool{a.HasPassword, a.Digest, len(a.Tokens) > 0, len(a.Certificates) > 0, len(a.Addresses) > 0} {
		if has {
			ways = append(ways, []string{"password", "digest", "token", "certificate", "address"}[i])
		}
	}
	return ways
}

func showAccountCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show NAME", Short: "Show all about an account, but for its secrets", Args: oneAccount("show")}
	return operate(cmd, func(o *operator, args []string) error {
		var a account.Account
		if err := o.get(accountPath(args[0]), &a); err != nil {
			return err
		}
		return o.details(a, [][]any{
			{"Name", a.Name}, {"Role", a.Role}, {"Publish", a.Publish}, {"Subscribe", a.Subscribe}, {"Call", a.Call}, {"Serve", a.Serve}, {"Control", a.Control},
			{"Signs in by", waysIn(a)}, {"Token ids", a.Tokens}, {"Certificates", a.Certificates}, {"Addresses", a.Addresses},
			{"Messages a second", ifSet(a.MessagesPerSecond)}, {"Mailbox quota", ifSet(units.Bytes(a.MailboxQuotaBytes))},
			{"Most subscriptions", ifSet(a.MaxSubscriptions)}, {"Most PullPoints", ifSet(a.MaxPullPoints)}, {"Most registrations", ifSet(a.MaxRegistrations)},
		})
	}).completing(accountNames)
}

func ifSet[T ~int64 | ~float64](limit T) any {
	if limit == 0 {
		return ""
	}
	return limit
}

func whoamiCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "whoami", Short: "Say whose these credentials are", Args: cobra.NoArgs}
	return operate(cmd, func(o *operator, _ []string) error {
		var me account.Caller
		if err := o.get("/whoami", &me); err != nil {
			return err
		}
		return o.done(me, "%s, with the role %s", me.Name, me.Role)
	}).cmd
}
