package cli

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/broker/account"
	"github.com/belfry-mq/belfry/broker/rest"
)

func accountCommands() []*cobra.Command {
	cmd := &cobra.Command{
		Use: "account", Aliases: []string{"accounts"}, Short: "Say who may do what",
		Example: `  belfry account add admin
  belfry account add cameras --publish 'doors//.' --address 10.1.0.0/16
  belfry account add billing --subscribe '{urn:shop}orders//.' --new-password-file - --digest`,
	}
	cmd.AddCommand(accountAddCommand(), accountSetCommand(), accountListCommand(), accountShowCommand(), accountDeleteCommand(), whoamiCommand())
	return []*cobra.Command{cmd}
}

// accountCall sends a request to the admin API. A body that is not nil goes as JSON.
type accountCall func(method, path string, body, result any) error

func addAccountCall(cmd *cobra.Command) accountCall {
	root := addRoot(cmd)
	return func(method, path string, body, result any) error {
		root, err := root()
		var doc []byte
		if body != nil && err == nil {
			doc, err = json.Marshal(body)
		}
		if err != nil {
			return err
		}
		return rest.Call(cmd.Context(), method, root+"/api/v1"+path, doc, result)
	}
}

func accountPath(name string) string { return "/accounts/" + url.PathEscape(name) }

func newToken() string { return "belfry_" + rand.Text() }

func accountAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "add NAME", Short: "Make an account", Args: cobra.ExactArgs(1),
		Long: `Make an account. Unless it gets a password, an address or a certificate, it gets
a token, which is printed once. The first account is an admin, and from then on
every client must have one.`,
	}
	call, flags := addAccountCall(cmd), addAccountFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		change, err := flags.change()
		var me account.Caller
		if err := cmp.Or(err, call(http.MethodGet, "/whoami", nil, &me)); err != nil {
			return err
		}
		if change["name"] = args[0]; change["password"] == nil && change["addresses"] == nil && change["certificates"] == nil && change["add_token"] == nil {
			change["add_token"] = newToken()
		}
		if me.Accounts {
			return storeAccount(cmd, call, http.MethodPost, "/accounts", change)
		}
		if change["role"] == nil && change["publish"] == nil && change["subscribe"] == nil {
			change["role"] = "admin"
		}
		var orphans rest.Page[json.RawMessage]
		_ = call(http.MethodGet, "/subscriptions?limit=1", nil, &orphans) // or there is no warning
		if err = storeAccount(cmd, call, http.MethodPost, "/accounts", change); err == nil && len(orphans.Items) > 0 {
			fmt.Fprintln(cmd.ErrOrStderr(), `The subscriptions made so far belong to "anonymous", and get nothing until there is an account of that name that may read their topics.`)
		}
		return err
	}
	return cmd
}

func accountSetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "set NAME", Short: "Change an account's rights or secrets", Args: cobra.ExactArgs(1),
		Long: `Change what the flags name, and leave the rest. A list replaces the former one, and '' empties it.`,
	}
	call, flags := addAccountCall(cmd), addAccountFlags(cmd)
	cmd.Flags().StringSliceVar(&flags.revoked, "revoke-token", nil, "`ids` of tokens to remove")
	cmd.Flags().BoolVar(&flags.noPassword, "no-password", false, "remove the password")
	cmd.MarkFlagsMutuallyExclusive("no-password", "new-password-file")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		change, err := flags.change()
		if err != nil {
			return err
		} else if len(change) == 0 {
			return exitError{exitUsage, errors.New("say what to change, as with --subscribe or --new-token")}
		}
		return storeAccount(cmd, call, http.MethodPatch, accountPath(args[0]), change)
	}
	return cmd
}

// storeAccount prints a new token alone on standard output, so that it can be sent to a file.
func storeAccount(cmd *cobra.Command, call accountCall, method, path string, change map[string]any) error {
	var stored account.Account
	if err := call(method, path, change, &stored); err != nil {
		return err
	}
	token, _ := change["add_token"].(string)
	if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
		return json.NewEncoder(cmd.OutOrStdout()).Encode(struct {
			account.Account
			NewToken string `json:"new_token,omitempty"`
		}{stored, token})
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "Stored the account %s, with the role %s.\n", stored.Name, stored.Role)
	if token != "" {
		fmt.Fprintln(cmd.ErrOrStderr(), "Its token is shown only now. Commands take it from $BELFRY_TOKEN, or from --bearer-file.")
		fmt.Fprintln(cmd.OutOrStdout(), token)
	}
	return nil
}

func accountDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "delete NAME", Short: "Remove an account; its subscriptions stay, and get nothing", Args: cobra.ExactArgs(1)}
	call := addAccountCall(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		return call(http.MethodDelete, accountPath(args[0]), nil, new(struct{}))
	}
	return cmd
}
