package cli

import (
	"cmp"
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/broker/account"
	"github.com/belfry-mq/belfry/broker/rest"
)

func accountCommand() *cobra.Command {
	cmd := family("account", "Say who may do what",
		addAccountCommand(), setAccountCommand(), listAccountsCommand(), showAccountCommand(), deleteAccountCommand(), whoamiCommand())
	cmd.Aliases, cmd.Example = []string{"accounts"}, `  belfry account add admin
  belfry account add cameras --publish 'doors//.' --address 10.1.0.0/16
  belfry account add billing --subscribe '{urn:shop}orders//.' --new-password-file - --digest`
	return cmd
}

var accountNames = wordsOf(func(a account.Account) []string { return []string{a.Name} }, "/accounts")

func accountPath(name string) string { return "/accounts/" + url.PathEscape(name) }

func oneAccount(verb string) cobra.PositionalArgs {
	return arguments(1, 1, "an account", "belfry account "+verb+" billing")
}

func newToken() string { return "belfry_" + rand.Text() }

func addAccountCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "add NAME", Short: "Make an account", Args: oneAccount("add"),
		Long: `Make an account. Unless it gets a password, an address or a certificate, it gets
a token, which is printed once. The first account is an admin, and from then on
every client must have one.`,
	}
	flags := addAccountFlags(cmd)
	return operate(cmd, func(o *operator, args []string) error {
		change, err := flags.change()
		var me account.Caller
		if err := cmp.Or(err, o.get("/whoami", &me)); err != nil {
			return err
		}
		if change["name"] = args[0]; !change.hasAny("password", "addresses", "certificates", "add_token") {
			change["add_token"] = newToken()
		}
		if me.Accounts {
			return change.store(o, http.MethodPost, "/accounts")
		}
		if !change.hasAny("role", "publish", "subscribe") {
			change["role"] = "admin"
		}
		var orphans rest.Page[any]
		_ = o.get("/subscriptions?limit=1", &orphans) // or there is no warning
		if err = change.store(o, http.MethodPost, "/accounts"); err == nil && len(orphans.Items) > 0 {
			o.remark(`The subscriptions made so far belong to "anonymous", and get nothing until there is an account of that name that may read their topics.`)
		}
		return err
	}).cmd
}

func setAccountCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "set NAME", Short: "Change an account's rights or secrets", Args: oneAccount("set"),
		Long: `Change what the flags name, and leave the rest. A list replaces the former one, and '' empties it.`,
	}
	flags := addAccountFlags(cmd)
	cmd.Flags().StringSliceVar(&flags.revoked, "revoke-token", nil, "`ids` of tokens to remove")
	cmd.Flags().BoolVar(&flags.noPassword, "no-password", false, "remove the password")
	cmd.MarkFlagsMutuallyExclusive("no-password", "new-password-file")
	return operate(cmd, func(o *operator, args []string) error {
		change, err := flags.change()
		if err != nil {
			return err
		} else if len(change) == 0 {
			return exitError{exitUsage, errors.New("say what to change, as with --subscribe or --new-token")}
		}
		return change.store(o, http.MethodPatch, accountPath(args[0]))
	}).completing(accountNames)
}

// accountChange is an account.Change with only what the flags have said.
type accountChange map[string]any

func (c accountChange) hasAny(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return c[key] != nil })
}

// store prints a new token alone on standard output, so that it can be sent to a file.
func (c accountChange) store(o *operator, method, path string) error {
	var stored struct {
		account.Account
		NewToken string `json:"new_token,omitempty"`
	}
	if err := o.call(method, path, nil, c, &stored); err != nil {
		return err
	}
	stored.NewToken, _ = c["add_token"].(string)
	return o.show(stored, func() error {
		if o.remark("Stored the account %s, with the role %s.", stored.Name, stored.Role); stored.NewToken == "" {
			return nil
		}
		o.remark("Its token is shown only now. Commands take it from $BELFRY_TOKEN, or from --bearer-file.")
		return o.say("%s", stored.NewToken)
	})
}

func deleteAccountCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "delete NAME", Short: "Remove an account; its subscriptions stay, and get nothing", Args: oneAccount("delete")}
	return operate(cmd, func(o *operator, args []string) error {
		if err := o.call(http.MethodDelete, accountPath(args[0]), nil, nil, new(struct{})); err != nil {
			return err
		}
		return o.done(map[string]string{"deleted": args[0]}, "Deleted the account %s.", args[0])
	}).completing(accountNames)
}
