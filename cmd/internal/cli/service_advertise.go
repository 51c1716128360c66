package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/wsn/services"
	"github.com/belfry-mq/belfry/wsn/wsdl"
	"github.com/belfry-mq/belfry/wsn/xml"
)

func advertiseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "advertise NAME URL", Short: "Make a SOAP service reachable at /services/NAME of every node",
		Long: `Make a SOAP service reachable at /services/NAME of every node. Run it for each instance.

The broker probes the instance, and sends it calls while it answers. The flags from --policy on set
the terms of the whole service, and those that are left out stay as they are.`,
		Example: `  belfry service advertise quotes http://10.1.0.7/quotes --idempotent getQuote --attribute price=1.50`,
		Args:    arguments(2, 2, "the service and the instance's address", "belfry service advertise quotes http://10.1.0.7/quotes"),
	}
	var ad services.Advertisement
	flags := cmd.Flags()
	flags.SortFlags = false
	description := flags.String("wsdl", "", "`file` or URL of its WSDL (default: what it answers to ?wsdl)")
	about := flags.String("description", "", "`file` with any XML about it, by which it can be found")
	attributes := flags.StringArray("attribute", nil, "`NAME=VALUE`, such as price=1.50")
	flags.StringVar(&ad.Node, "node", "", "`name` of the node that is nearest to it (default: the one that is asked)")
	flags.StringVar(&ad.Lease, "lease", "", "`duration` in which it is probed three times (default 30s)")
	flags.StringVar(&ad.Probe, "probe", "", "`URL` that must answer a GET with success (default: any answer at its address)")
	terms := addTerms(cmd)
	return operate(cmd, func(o *operator, args []string) (err error) {
		ad.Service, ad.Address, ad.Attributes = args[0], args[1], map[string]any{}
		for _, attribute := range *attributes {
			name, value, ok := strings.Cut(attribute, "=")
			if ad.Attributes[name] = value; !ok {
				return exitError{exitUsage, fmt.Errorf("--attribute is %.80q, and not NAME=VALUE", attribute)}
			}
		}
		if ad.Terms, err = terms(); err != nil {
			return err
		} else if err := cmp.Or(addWSDL(&ad, *description), addDescription(&ad, *about, cmd)); err != nil {
			return err
		}
		var i services.Instance
		var before, s services.Details
		_ = o.get(servicePath(ad.Service), &before) // or it is new
		if err := o.call(http.MethodPost, "/instances", nil, ad, &i); err != nil {
			return err
		}
		if i.State != services.Up {
			o.remark("It does not answer, and gets calls once it does: %s", i.LastError)
		}
		_ = o.get(servicePath(i.Service), &s) // or there is less to show
		if lost := slices.DeleteFunc(before.Operations, func(name string) bool { return slices.Contains(s.Operations, name) }); len(lost) > 0 {
			o.remark("Its WSDL is now the service's, and lacks %s.", shortened(textOf(lost)))
		} else if !s.HasWSDL && i.State == services.Up {
			o.remark("It has no WSDL at ?wsdl. Check the address, or give one with --wsdl.")
		}
		return o.details(i, append([][]any{{"Instance", i.ID}, {"Node", i.Node}, {"State", i.State}}, serviceDetails(s.Service)...))
	}).completing(serviceNames, fixedWords())
}

// addWSDL takes a URL, or a file with those that it imports.
func addWSDL(ad *services.Advertisement, location string) error {
	if location == "" || strings.HasPrefix(location, "http://") || strings.HasPrefix(location, "https://") {
		ad.WSDLURL = location
		return nil
	}
	path, err := filepath.Abs(location)
	if err != nil {
		return err
	}
	volume := filepath.VolumeName(path)
	bundle, err := wsdl.Gather(&url.URL{Scheme: "file", Path: filepath.ToSlash(path[len(volume):])}, func(u *url.URL) ([]byte, error) {
		return readInput(volume+filepath.FromSlash(u.Path), nil)
	})
	if err != nil {
		return fmt.Errorf("%s: %w", location, err)
	}
	ad.WSDL = string(bundle[0])
	for _, doc := range bundle[1:] {
		ad.WSDLImports = append(ad.WSDLImports, string(doc))
	}
	return nil
}

func addDescription(ad *services.Advertisement, file string, cmd *cobra.Command) error {
	if file == "" {
		return nil
	}
	doc, err := readInput(file, cmd.InOrStdin())
	if err != nil {
		return err
	}
	if doc, err = xml.Mend(doc, ""); err == nil {
		doc, err = xml.RootOfUTF8(doc)
	}
	if ad.Description = string(doc); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}

// addTerms returns what reads those of its flags that have been given.
func addTerms(cmd *cobra.Command) func() (*services.Terms, error) {
	var t services.Terms
	var cache []string
	flags := cmd.Flags()
	flags.StringVar(&t.Policy, "policy", "", "`how` an instance is chosen: balanced, nearest, least-loaded, fastest or cheapest")
	flags.StringVar(&t.Timeout, "timeout", "", "`duration` that each try of a call may take")
	flags.StringSliceVar(&t.Idempotent, "idempotent", nil, "`operations` that may be repeated at another instance; '*' is all")
	flags.StringSliceVar(&t.ReadOnly, "read-only", nil, "`operations` without side effects, which a workflow may call in any order")
	flags.StringSliceVar(&t.OneWay, "one-way", nil, "`operations` without a reply, beside those of the WSDL")
	flags.StringSliceVar(&cache, "cache", nil, "`OPERATION=DURATION` for which its replies are given to equal calls")
	flags.StringSliceVar(&t.Via, "via", nil, "`intermediaries`, in order: archive, compress, services or URLs")
	flags.IntVar(&t.Parallel, "parallel", 0, "`number` of waiting calls that are made at once; 1 keeps their order")
	_ = cmd.RegisterFlagCompletionFunc("policy", cobra.FixedCompletions( // the flag is there
		[]string{"balanced", "nearest", "least-loaded", "fastest", "cheapest"}, cobra.ShellCompDirectiveNoFileComp))
	return func() (*services.Terms, error) {
		for flag, list := range map[string]*[]string{"idempotent": &t.Idempotent, "read-only": &t.ReadOnly, "one-way": &t.OneWay, "via": &t.Via, "cache": &cache} {
			if flags.Changed(flag) {
				*list = slices.AppendSeq([]string{}, strings.FieldsSeq(strings.Join(*list, " ")))
			}
		}
		if flags.Changed("parallel") && t.Parallel == 0 {
			return nil, exitError{exitUsage, errors.New("--parallel is at least 1")}
		} else if cache != nil {
			t.Cache = map[string]string{}
		}
		for _, pair := range cache {
			operation, lifetime, ok := strings.Cut(pair, "=")
			if t.Cache[operation] = lifetime; !ok {
				return nil, exitError{exitUsage, fmt.Errorf("--cache is %.80q, and not OPERATION=DURATION, such as getQuote=30s", pair)}
			}
		}
		return &t, nil
	}
}

func setTermsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "set NAME", Short: "Change the terms of a service", Long: "Change the terms of a service. Those that are left out stay, and '' empties a list.",
		Example: "  belfry service set quotes --policy nearest --cache getQuote=30s",
		Args:    arguments(1, 1, "a service", "belfry service set quotes --policy nearest"),
	}
	terms := addTerms(cmd)
	return operate(cmd, func(o *operator, args []string) error {
		change, err := terms()
		if err != nil {
			return err
		}
		var s services.Service
		if err := o.call(http.MethodPatch, servicePath(args[0]), nil, change, &s); err != nil {
			return err
		}
		return o.details(s, serviceDetails(s))
	}).completing(serviceNames)
}
