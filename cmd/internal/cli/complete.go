package cli

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belfry-mq/belfry/broker/resource"
	"github.com/belfry-mq/belfry/broker/rest"
)

// vocabulary asks the broker for words. It gives none if that fails, since there is nobody to tell.
type vocabulary func(*operator) []string

// harmless matches the words that no shell would act on. Other people have chosen some.
var harmless = regexp.MustCompile(`^[\pL\pN_{][\pL\pN_.:/@{}-]*$`)

// completion offers the words that begin as the one that is being typed.
func (o *operator) completion(words vocabulary) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, begun string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), 3*time.Second)
		defer cancel()
		cmd.SetContext(ctx)
		offered := slices.DeleteFunc(words(o), func(word string) bool {
			return !strings.HasPrefix(word, begun) || !harmless.MatchString(word) || slices.Contains(args, word)
		})
		slices.Sort(offered)
		return slices.Compact(offered), cobra.ShellCompDirectiveNoFileComp
	}
}

// completing has the arguments completed, each by its own words, and returns the command. If
// the command takes any number, the last words are also those of the rest.
func (o *operator) completing(each ...vocabulary) *cobra.Command {
	o.cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, begun string) ([]string, cobra.ShellCompDirective) {
		if len(args) >= len(each) && !strings.HasSuffix(cmd.Use, "...") {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return o.completion(each[min(len(args), len(each)-1)])(cmd, args, begun)
	}
	return o.cmd
}

func (o *operator) completeFlag(name string, words vocabulary) {
	_ = o.cmd.RegisterFlagCompletionFunc(name, o.completion(words)) // the flag is there
}

func fixedWords(words ...string) vocabulary {
	return func(*operator) []string { return slices.Clone(words) }
}

// wordsOf takes those of the first page of some lists.
func wordsOf[T any](words func(T) []string, paths ...string) vocabulary {
	return func(o *operator) (all []string) {
		for _, path := range paths {
			var page rest.Page[T]
			_ = o.get(path+"?limit=1000", &page)
			for _, item := range page.Items {
				all = append(all, words(item)...)
			}
		}
		return all
	}
}

func idsAndNames(paths ...string) vocabulary {
	return wordsOf(func(m resource.Mailbox) []string { return []string{m.ID, m.Name} }, paths...)
}

var topicNames = wordsOf(func(topic string) []string { return []string{topic} }, "/topics")

// keysOf takes those of a JSON object.
func keysOf(path string) vocabulary {
	return func(o *operator) []string {
		var values map[string]string
		_ = o.get(path, &values)
		return slices.Collect(maps.Keys(values))
	}
}

// takingFiles leaves the arguments to the shell.
func (o *operator) takingFiles() *cobra.Command {
	o.cmd.ValidArgsFunction = nil
	return o.cmd
}
