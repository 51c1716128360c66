package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/broker/rest"
	"github.com/belfry-mq/belfry/wsn/secret"
)

// sourceTerms has the flags that each set one key of the API. --user and --url are those of the broker.
var sourceTerms = []struct{ flag, key, usage string }{
	{"source-user", "user", "`name` to sign in with at the source; its password is asked for"},
	{"sign-in", "sign_in", "`way`: token, digest or basic (default: a token, and a digest if that is asked for)"},
	{"mode", "mode", "`pull` or push (default: pull from a device)"},
	{"callback", "callback", "the broker's `URL`, as a source that pushes reaches it"},
	{"rewrite", "rewrite", "`part` of URL to put in the addresses that it hands out: none, host, or all behind NAT (default: host for a device)"},
	{"topics", "topics", "subscribe only to these `topics`, as in tns1:RuleEngine//."},
	{"lease", "lease", "`duration` to subscribe for (default: 1m at a device, else 10m)"},
	{"node", "node", "`name` of the node that is to hold it (default: the one that is asked)"},
}

// addSourceFlags returns what sends a request with the change that they describe.
func addSourceFlags(cmd *cobra.Command) func(o *operator, method, path string, change map[string]any) error {
	flags := cmd.Flags()
	flags.SortFlags = false
	for i, t := range sourceTerms {
		if flags.String(t.flag, "", t.usage); i == 0 {
			flags.String("source-password-file", "", "`file` with that password, or - for standard input")
			flags.String("source-password-variable", "", "`name` of a variable that has it")
		}
	}
	letExpire := flags.Bool("let-expire", false, "never unsubscribe, at a device where that ends everybody's subscription")
	unchecked := flags.Bool("no-check", false, "keep it even if it does not work now")
	return func(o *operator, method, path string, change map[string]any) (err error) {
		for _, t := range sourceTerms {
			if flags.Changed(t.flag) {
				change[t.key] = cmd.Flag(t.flag).Value.String()
			}
		}
		if flags.Changed("let-expire") {
			change["let_expire"] = *letExpire
		}
		if password, given, err := sourcePassword(cmd); err != nil {
			return err
		} else if given {
			change["password"] = password
		}
		if len(change) == 0 {
			return exitError{exitUsage, errors.New(`say what to change: see "belfry source set --help"`)}
		}
		var s resource.Source
		if err = o.call(method, path, url.Values{"no_check": {fmt.Sprint(*unchecked)}}, change, &s); err != nil {
			return explainSourceError(err, change["user"] == nil && method == http.MethodPost)
		}
		return reportSource(o, s)
	}
}

func sourcePassword(cmd *cobra.Command) (password string, given bool, err error) {
	user, file, variable := cmd.Flag("source-user").Value.String(), cmd.Flag("source-password-file").Value.String(), cmd.Flag("source-password-variable").Value.String()
	switch terminal, _ := cmd.InOrStdin().(*os.File); {
	case file != "" && variable != "":
		err = exitError{exitUsage, errors.New("give either --source-password-file or --source-password-variable")}
	case file != "":
		password, err = passwordIn(cmd, file)
	case variable != "":
		password, err = oneLine(secret.ReadVariable(variable))
	case user == "":
		return "", false, nil
	case terminal == nil || !term.IsTerminal(int(terminal.Fd())):
		err = exitError{exitUsage, errors.New("there is no terminal to ask for the password: give --source-password-file or --source-password-variable")}
	default:
		password, err = askForPassword(cmd, terminal, "Password of "+printable(user)+" at the source: ")
	}
	return password, true, err
}

// askForPassword leaves the terminal as it was, even after Ctrl-C.
func askForPassword(cmd *cobra.Command, terminal *os.File, prompt string) (string, error) {
	state, err := term.MakeRaw(int(terminal.Fd()))
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(int(terminal.Fd()), state) }() // or it has gone
	password, err := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{terminal, cmd.ErrOrStderr()}, "").ReadPassword(prompt)
	if err != nil {
		return "", errors.New("no password was given")
	}
	return password, nil
}

func explainSourceError(err error, anonymous bool) error {
	p, ok := errors.AsType[*rest.Problem](err)
	switch {
	case !ok || p.Status != http.StatusUnprocessableEntity:
		return err
	case anonymous && strings.Contains(p.Detail, "without a user"):
		return fmt.Errorf("%w\nGive its user with --source-user; --user is for the broker", err)
	}
	return fmt.Errorf("%w\nNothing was changed; --no-check would keep it all the same", err)
}

func reportSource(o *operator, s resource.Source) error {
	if s.State != resource.Following {
		return o.done(s, "Stored the source %s. See how it goes with: belfry source show %[1]s", s.Name)
	}
	if s.PushesTo != "" && s.LastEventAt.IsZero() {
		defer o.remark("No event has come yet. It must be able to reach %s: see \"belfry source show %s\", and else set --callback.", s.PushesTo, s.Name)
	}
	what := map[string]string{"onvif": "an ONVIF device", "producer": "a WS-Notification producer"}[s.Kind]
	return o.done(s, "Following %s, %s, by %s. ONVIF clients connect to %s", s.Name, what, s.By, s.Address)
}

func addSourceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "add NAME URL", Short: "Subscribe to an ONVIF device or a WS-Notification producer",
		Long: `Subscribe to a source, and publish its events from now on. URL is that of a device,
for which its host will do, or the endpoint of a producer. It is added only if that works.`,
		Example: `  belfry source add gate 192.168.1.64 --source-user admin
  belfry source add yard http://cameras.example:8002 --source-user admin --source-password-file yard.txt --rewrite all
  belfry source add legacy http://old.example:9000/wsn/NotificationBroker --topics orders`,
		Args: arguments(2, 2, "a source and its address", "belfry source add gate 192.168.1.64"),
	}
	send := addSourceFlags(cmd)
	return operate(cmd, func(o *operator, args []string) error {
		return send(o, http.MethodPost, "/sources", map[string]any{"name": args[0], "url": args[1]})
	}).cmd
}

func setSourceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "set NAME [URL]", Short: "Change a source, if it works so", Example: "  belfry source set gate --source-user admin\n  belfry source set gate 192.168.1.65",
		Args: arguments(1, 2, "a source", "belfry source set gate --mode push"),
	}
	send := addSourceFlags(cmd)
	return operate(cmd, func(o *operator, args []string) error {
		change := map[string]any{}
		if len(args) > 1 {
			change["url"] = args[1]
		}
		return send(o, http.MethodPatch, sourcePath(args[0]), change)
	}).completing(sourceNames)
}
