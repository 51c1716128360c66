package xsd

import "errors"

var errBoolean = errors.New("neither true nor false")

// ParseBoolean reads an xsd:boolean.
func ParseBoolean(text string) (bool, error) {
	switch trim(text) {
	case "true", "1":
		return true, nil
	case "false", "0":
		return false, nil
	}
	return false, errBoolean
}
