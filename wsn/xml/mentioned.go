package xml

import (
	"bytes"
	"strings"
)

// Mentioned returns those of the declarations that an element may need: the default one, and
// each whose prefix stands anywhere in it. It is for showing the element to people.
func Mentioned(element []byte, declarations string) string {
	var mentioned strings.Builder
	for d := range Declarations(declarations) {
		if d.Prefix == "" || bytes.Contains(element, []byte(d.Prefix+":")) {
			mentioned.WriteString(d.Text)
		}
	}
	return mentioned.String()
}
