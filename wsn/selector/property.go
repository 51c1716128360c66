// Package selector chooses messages by their properties, with the SQL-92 selectors of JMS or with lists of tags.
// It is Belfry's own, and no part of the offered API.
//
// It is written by hand, since the SQL parsers for Go are those of whole databases, and the SDK would carry one.
package selector

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"

	"github.com/belfry-mq/belfry/wsn/xml"
)

// Properties have values of the types string, int64, float64 and bool.
type Properties = map[string]any

// The bounds of one message's.
const (
	MaxProperties = 128
	MaxNameBytes  = 128
	MaxValueBytes = 1024
)

// Checked returns a copy in which any kind of number has become an int64 or a float64, or says what is wrong.
func Checked(all Properties) (Properties, error) {
	if len(all) == 0 {
		return nil, nil //nolint:nilnil // There are none.
	} else if len(all) > MaxProperties {
		return nil, fmt.Errorf("there are more than the limit of %d properties", MaxProperties)
	}
	plain := make(Properties, len(all))
	for _, name := range slices.Sorted(maps.Keys(all)) {
		switch v := reflect.ValueOf(all[name]); {
		case CheckName(name) != nil:
			return nil, CheckName(name)
		case v.CanInt():
			plain[name] = v.Int()
		case v.CanUint() && v.Uint() <= math.MaxInt64:
			plain[name] = int64(v.Uint())
		case v.CanFloat() && !math.IsNaN(v.Float()) && !math.IsInf(v.Float(), 0):
			plain[name] = v.Float()
		case v.Kind() == reflect.Bool:
			plain[name] = v.Bool()
		case v.Kind() == reflect.String && v.Len() <= MaxValueBytes && xml.IsText(v.String()):
			plain[name] = v.String()
		default:
			return nil, fmt.Errorf("the property %s is no text of up to %d bytes, no finite number and no boolean", name, MaxValueBytes)
		}
	}
	return plain, nil
}

var propertyName = regexp.MustCompile(`^[\pL_$][\pL\d_$.-]*$`)

// CheckName says why a property cannot be called so.
func CheckName(name string) error {
	if len(name) > MaxNameBytes || !propertyName.MatchString(name) || !xml.IsText(name) {
		return fmt.Errorf(`the property %.40q needs a name of up to %d bytes: a letter, and then letters, digits and "_.-"`, name, MaxNameBytes)
	}
	return nil
}

var numeral = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?$`)

// Infer returns what text most likely stands for. One that would lose something as a number, such as 007, stays text.
func Infer(text string) any {
	switch {
	case text == "true" || text == "false":
		return text == "true"
	case text == "" || text[0] != '-' && (text[0] < '0' || text[0] > '9') || !numeral.MatchString(text):
		return text
	}
	if integer, err := strconv.ParseInt(text, 10, 64); err == nil {
		return integer
	} else if number, err := strconv.ParseFloat(text, 64); err == nil && len(text) <= 16 {
		return number
	}
	return text
}

// Text writes a value.
func Text(value any) string {
	if number, ok := value.(float64); ok {
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	return fmt.Sprint(value)
}

// Key is the same for all values that a selector may take for equal, and for few others.
func Key(value any) any {
	if text, ok := value.(string); ok {
		value = Infer(text)
	}
	switch number := value.(type) {
	case int64:
		return float64(number)
	case float64:
		return number + 0 // which has no sign at zero
	}
	return value
}
