// Package clark holds the rules that topics and topic expressions share when
// they are written in Clark notation, with namespaces in braces. It is Belfry's
// own, and no part of the offered API.
package clark

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// MaxSteps is the most steps that a topic or a path may have.
const MaxSteps = 64

// Cut splits "{space}rest". Text that begins with no brace is all rest.
func Cut(text string) (space, rest string, err error) {
	if !strings.HasPrefix(text, "{") {
		return "", text, nil
	}
	space, rest, closed := strings.Cut(text[1:], "}")
	switch {
	case !closed:
		return "", "", errors.New(`"{" is never closed`)
	case space == "":
		return "", "", errors.New("the braces hold no namespace")
	}
	return space, rest, CheckSpace(space)
}

// CheckSpace reports why a namespace cannot hold topics. It must be possible
// both to put it in braces and to bind a new prefix to it.
func CheckSpace(space string) error {
	if space == "http://www.w3.org/XML/1998/namespace" || space == "http://www.w3.org/2000/xmlns/" {
		return fmt.Errorf("the namespace %q is reserved by XML", space)
	}
	for _, r := range space {
		switch {
		case r == '{' || r == '}':
			return fmt.Errorf("the namespace %.80q contains a brace", space)
		case r < ' ' || r == utf8.RuneError || r == 0xFFFE || r == 0xFFFF:
			return fmt.Errorf("the namespace %.80q contains %U", space, r)
		}
	}
	return nil
}

// IsScheme reports whether a topic that is a URL can begin with this word.
func IsScheme(word string) bool { return word == "http" || word == "https" || word == "urn" }

// URL returns the URL or URN that text begins with, or "". Some services name
// their topics so. The whole of it is one root topic, whatever its slashes.
func URL(text string) string {
	scheme, rest, _ := strings.Cut(text, ":")
	if !IsScheme(scheme) {
		return ""
	}
	if end := strings.IndexAny(rest, "| \t\r\n"); end >= 0 {
		rest = rest[:end]
	}
	shaped := len(rest) > 2 && strings.HasPrefix(rest, "//")
	if scheme == "urn" {
		shaped = strings.Contains(rest, ":")
	}
	if !shaped || CheckSpace(rest) != nil {
		return ""
	}
	return text[:len(scheme)+1+len(rest)]
}
