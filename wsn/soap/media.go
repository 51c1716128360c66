package soap

import "strings"

// mediaType is a Content-Type.
type mediaType struct {
	name            string // in lower case
	charset, action string
	// Of a multipart: its separator, its root part, and what that holds.
	boundary, start, holds string
}

// parseMediaType is more lenient than package mime, which gives up on the
// unquoted values that many clients send.
func parseMediaType(text string) (m mediaType) {
	name, rest, _ := strings.Cut(text, ";")
	m.name = strings.ToLower(trim(name))
	for rest != "" {
		var value string
		switch name, value, rest = cutParameter(rest); strings.ToLower(name) {
		case "charset":
			m.charset = strings.Trim(value, "'")
		case "action":
			m.action = value
		case "boundary":
			m.boundary = value
		case "start":
			m.start = value
		case "start-info", "type":
			m.holds += value
		}
	}
	return m
}

func cutParameter(text string) (name, value, rest string) {
	end := strings.IndexAny(text, "=;")
	if end < 0 || text[end] == ';' {
		_, rest, _ = strings.Cut(text, ";")
		return "", "", rest
	}
	name, rest = trim(text[:end]), trim(text[end+1:])
	if !strings.HasPrefix(rest, `"`) {
		value, rest, _ = strings.Cut(rest, ";")
		return name, trim(value), rest
	}
	for end = 1; end < len(rest) && rest[end] != '"'; end++ {
		if rest[end] == '\\' {
			end++
		}
	}
	end = min(end, len(rest))
	value = strings.ReplaceAll(rest[1:end], `\`, "")
	_, rest, _ = strings.Cut(rest[end:], ";")
	return name, value, rest
}

// inUTF8 changes the charset of a Content-Type, if it has one, and nothing else.
func inUTF8(text string) string {
	name, rest, more := strings.Cut(trim(text), ";") // so that cutParameter leaves the end as it is
	parts := []string{name}
	for more {
		parameter := rest
		name, _, rest = cutParameter(rest)
		if more = rest != ""; more {
			parameter = parameter[:len(parameter)-len(rest)-1]
		}
		if strings.EqualFold(name, "charset") {
			parameter = " charset=utf-8"
		}
		parts = append(parts, parameter)
	}
	return strings.Join(parts, ";")
}

const soap12Type = "application/soap+xml"

func (m mediaType) version() Version {
	if m.name == soap12Type || strings.Contains(m.holds, soap12Type) {
		return V12
	}
	return V11
}

// VersionOf guesses the version of SOAP for a request that could not be read.
func VersionOf(contentType string) Version { return parseMediaType(contentType).version() }

// Suits reports whether the standards allow a content type for this version.
func (v Version) Suits(contentType string) bool {
	m := parseMediaType(contentType)
	return m.version() == v && (m.name == soap12Type || m.name == "text/xml" || m.name == multipartType)
}
