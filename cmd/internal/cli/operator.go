package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/broker/rest"
)

// operator is one run of a command that calls the admin API.
type operator struct {
	cmd      *cobra.Command
	root     func() (string, error)
	json     bool
	progress progressLine
}

// operate gives a command the flags that all of these have, and has it run so.
func operate(cmd *cobra.Command, run func(o *operator, args []string) error) *operator {
	o := &operator{cmd: cmd, root: addRoot(cmd)}
	cmd.Flags().BoolVar(&o.json, "json", false, "print JSON")
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.RunE = func(_ *cobra.Command, args []string) error { return run(o, args) }
	return o
}

// call sends a request to a path below /api/v1. A body that is no []byte goes as JSON.
func (o *operator) call(method, path string, query url.Values, body, result any) error {
	root, err := o.root()
	if err != nil {
		return err
	}
	doc, raw := body.([]byte)
	if !raw && body != nil {
		if doc, err = json.Marshal(body); err != nil {
			return err
		}
	}
	if len(query) > 0 {
		path += "?" + query.Encode()
	}
	defer o.progress.during(o.cmd.ErrOrStderr())()
	return rest.Call(o.cmd.Context(), method, root+"/api/v1"+path, doc, result)
}

func (o *operator) get(path string, result any) error {
	return o.call(http.MethodGet, path, nil, nil, result)
}

// fetchAll follows the pages of a list, up to most items unless that is 0. With an error it returns those so far.
func fetchAll[T any](o *operator, method, path string, query url.Values, most int) ([]T, error) {
	all, asked := []T{}, url.Values{"limit": {"1000"}}
	for maps.Copy(asked, query); ; {
		if most > 0 {
			asked.Set("limit", strconv.Itoa(min(most-len(all), 1000)))
		}
		var page rest.Page[T]
		if err := o.call(method, path, asked, nil, &page); err != nil {
			return all, err
		}
		if all = append(all, page.Items...); len(page.Unreached) > 0 {
			return all, exitError{exitUnreachable, fmt.Errorf("the list lacks what these homes have, which do not answer: %s", strings.Join(page.Unreached, ", "))}
		} else if page.Next == "" {
			return all, nil
		} else if len(all) == most {
			o.remark("There are more than these %d: raise --limit, or lift it with 0.", most)
			return all, nil
		}
		asked.Set("after", page.Next)
		o.progress.set("%d so far", len(all))
	}
}

// filters gives a command a flag for each parameter of a query, and returns what reads them.
func filters(cmd *cobra.Command, usages map[string]string) func() url.Values {
	for name, usage := range usages {
		cmd.Flags().String(name, "", usage)
	}
	return func() url.Values {
		query := url.Values{}
		for name := range usages {
			if flag := cmd.Flag(name); flag.Changed {
				query.Set(name, flag.Value.String())
			}
		}
		return query
	}
}

// show prints a document as JSON, or else has it printed for people.
func (o *operator) show(document any, forPeople func() error) error {
	if !o.json {
		return forPeople()
	}
	var doc bytes.Buffer
	encoder := json.NewEncoder(&doc)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(document); err != nil {
		return err
	}
	_, err := io.WriteString(o.cmd.OutOrStdout(), printableJSON(doc.String()))
	return err
}

// done is show for a document that one sentence sums up.
func (o *operator) done(document any, format string, args ...any) error {
	return o.show(document, func() error { return o.say(format, args...) })
}

// say prints a line.
func (o *operator) say(format string, args ...any) error {
	_, err := fmt.Fprintln(o.cmd.OutOrStdout(), printable(fmt.Sprintf(format, args...)))
	return err
}

// remark prints a line that is no part of the result.
func (o *operator) remark(format string, args ...any) {
	fmt.Fprintln(o.cmd.ErrOrStderr(), printable(fmt.Sprintf(format, args...)))
}

// arguments says what is missing, where cobra would only count. A most of -1 is any number.
func arguments(least, most int, what, example string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) < least || most >= 0 && len(args) > most || slices.Contains(args, "") {
			return fmt.Errorf("name %s, as in: %s", what, example)
		}
		return nil
	}
}

// forEach goes on after an error, as rm does. It prints one line for each argument that it has done, or one JSON list.
func (o *operator) forEach(args []string, do func(arg string) (document any, sentence string, err error)) error {
	documents, errs := []any{}, []error(nil)
	for _, arg := range args {
		document, sentence, err := do(arg)
		if err == nil {
			if documents = append(documents, document); !o.json {
				err = o.say("%s", sentence)
			}
		}
		errs = append(errs, err)
	}
	return errors.Join(append(errs, o.show(documents, func() error { return nil }))...)
}
