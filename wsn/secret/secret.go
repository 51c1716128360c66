// Package secret reads secrets, and keeps them out of what is shown. It is
// Belfry's own, and no part of the offered API.
package secret

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/belfry-mq/belfry/wsn/xml"
)

// Mask is shown in the place of a secret.
const Mask = "xxxxx"

const maxFileBytes = 1 << 20

// ErrEmpty follows the name of a file that has only white space.
var ErrEmpty = errors.New("is empty")

// ReadFile gives the same text however an editor has saved it, without the white space around it.
func ReadFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxFileBytes {
		return "", fmt.Errorf("%s is larger than the limit of %d MiB", path, maxFileBytes>>20)
	}
	if text, err := xml.PlainText(data, "utf-8"); err == nil { // or it is random bytes
		data = text
	}
	text := strings.TrimSpace(strings.TrimPrefix(string(data), "\uFEFF"))
	if text == "" {
		return "", fmt.Errorf("%s %w", path, ErrEmpty)
	}
	return text, nil
}

var variableName = regexp.MustCompile(`^[A-Z_][A-Z0-9_]*$`)

// ReadVariable returns what an environment variable holds, which must be something.
func ReadVariable(name string) (string, error) {
	if text := strings.TrimSpace(os.Getenv(name)); text != "" {
		return text, nil
	}
	if !variableName.MatchString(name) { // so it may be the secret itself
		return "", errors.New("no variable has that name: give the name alone, as in BILLING_TOKEN")
	}
	return "", fmt.Errorf("the variable %s is not set", name)
}

// password is lenient, since a URL that is wrong is the one that is quoted.
var password = regexp.MustCompile(`(?s)^([^:/]*:).*@`)

// Hide masks the password in a URL, which need not be valid or have a scheme.
func Hide(url string) string {
	if scheme, rest, ok := strings.Cut(url, "://"); ok && !strings.Contains(scheme, ":") {
		return scheme + "://" + password.ReplaceAllString(rest, "${1}"+Mask+"@")
	}
	return password.ReplaceAllString(url, "${1}"+Mask+"@")
}
