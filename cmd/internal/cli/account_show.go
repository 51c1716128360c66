package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/broker/account"
	"github.com/belfry-mq/belfry/broker/rest"
	"github.com/belfry-mq/belfry/wsn/units"
)

// showing gives a command --json, and has it print what fetch returns.
func showing[T any](cmd *cobra.Command, fetch func(call accountCall, args []string) (T, error), print func(io.Writer, T)) *cobra.Command {
	call, asJSON := addAccountCall(cmd), cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		result, err := fetch(call, args)
		if err != nil {
			return err
		} else if *asJSON {
			return json.NewEncoder(cmd.OutOrStdout()).Encode(result)
		}
		table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
		print(table, result)
		return table.Flush()
	}
	return cmd
}

func accountListCommand() *cobra.Command {
	return showing(&cobra.Command{Use: "list", Short: "List the accounts", Args: cobra.NoArgs},
		func(call accountCall, _ []string) (all []account.Account, err error) {
			for after := ""; err == nil; {
				var page rest.Page[account.Account]
				err = call(http.MethodGet, "/accounts?after="+url.QueryEscape(after), nil, &page)
				if all, after = append(all, page.Items...), page.Next; after == "" {
					break
				}
			}
			return all, err
		},
		func(w io.Writer, all []account.Account) {
			fmt.Fprintln(w, "NAME\tROLE\tSIGNS IN BY\tPUBLISH\tSUBSCRIBE")
			for _, a := range all {
				fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", a.Name, a.Role, waysIn(a), listed(a.Publish), listed(a.Subscribe))
			}
		})
}

func listed(items []string) string { return cmp.Or(printable(strings.Join(items, ", ")), "-") }

func waysIn(a account.Account) string {
	var ways []string
	for i, has := range []bool{a.HasPassword, a.Digest, len(a.Tokens) > 0, len(a.Certificates) > 0, len(a.Addresses) > 0} {
		if has {
			ways = append(ways, []string{"password", "digest", "token", "certificate", "address"}[i])
		}
	}
	return listed(ways)
}

func accountShowCommand() *cobra.Command {
	return showing(&cobra.Command{Use: "show NAME", Short: "Show an account", Args: cobra.ExactArgs(1)},
		func(call accountCall, args []string) (a account.Account, err error) {
			err = call(http.MethodGet, accountPath(args[0]), nil, &a)
			return a, err
		},
		func(w io.Writer, a account.Account) {
			for _, line := range [][2]any{
				{"name", a.Name}, {"role", a.Role}, {"signs in by", waysIn(a)}, {"publish", listed(a.Publish)}, {"subscribe", listed(a.Subscribe)},
				{"token ids", listed(a.Tokens)}, {"certificates", listed(a.Certificates)}, {"addresses", listed(a.Addresses)},
				{"messages a second", a.MessagesPerSecond}, {"max subscriptions", a.MaxSubscriptions}, {"max PullPoints", a.MaxPullPoints},
				{"max registrations", a.MaxRegistrations}, {"mailbox quota", units.Bytes(a.MailboxQuotaBytes)},
			} {
				if text := fmt.Sprint(line[1]); text != "-" && !reflect.ValueOf(line[1]).IsZero() {
					fmt.Fprintf(w, "%s\t%s\n", line[0], text)
				}
			}
		})
}

func whoamiCommand() *cobra.Command {
	return showing(&cobra.Command{Use: "whoami", Short: "Say who these credentials are", Args: cobra.NoArgs},
		func(call accountCall, _ []string) (me account.Caller, err error) {
			err = call(http.MethodGet, "/whoami", nil, &me)
			return me, err
		},
		func(w io.Writer, me account.Caller) { fmt.Fprintf(w, "%s, with the role %s\n", me.Name, me.Role) })
}
