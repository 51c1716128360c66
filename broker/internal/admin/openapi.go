package admin

import (
	"cmp"
	"maps"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/belfry-mq/belfry/broker/internal/access"
	"github.com/belfry-mq/belfry/broker/rest"
)

// securitySchemes has all ways of signing in but client certificates, for which OpenAPI 3.0 has no word.
var securitySchemes = []string{"bearer", "basic", "digest"}

func (a api) openAPI(r *http.Request) (any, error) {
	s, paths := schemas{components: object{}, names: map[reflect.Type]string{}}, map[string]object{}
	for _, route := range a.routes() {
		path := root + route.path
		if paths[path] == nil {
			paths[path] = object{}
		}
		paths[path][strings.ToLower(route.method)] = route.operation(s)
	}
	schemes, security := object{}, []object{}
	for _, name := range securitySchemes {
		schemes[name], security = object{"type": "http", "scheme": name}, append(security, object{name: []string{}})
	}
	failure := object{"description": "An error.", "content": object{rest.ProblemType: object{"schema": s.of(reflect.TypeFor[rest.Problem]())}}}
	return object{
		"openapi": "3.0.3",
		"info": object{
			"title": "Belfry", "version": a.Version,
			"description": "Any node answers for the whole overlay. A client certificate signs in too, and nobody needs to while there are no accounts. " +
				"x-belfry-role is the least role that an operation needs.",
		},
		"servers": []object{{"url": a.Base(r)}}, "security": security, "paths": paths,
		"components": object{"schemas": s.components, "securitySchemes": schemes, "responses": object{"Problem": failure}},
	}, nil
}

var (
	pathParameter = regexp.MustCompile(`\{(\w+)\}`)
	pathWord      = regexp.MustCompile(`\w+`)
)

func (r route) operation(s schemas) object {
	words, id := pathWord.FindAllString(pathParameter.ReplaceAllString(r.path, "by/$1"), -1), strings.ToLower(r.method)
	if len(words) == 0 {
		words = []string{"index"}
	}
	for _, word := range words {
		id += capitalized(word)
	}
	tag, _, _ := strings.Cut(strings.TrimPrefix(r.path, "/"), "/")
	success := object{"description": "Done."}
	operation := object{
		"operationId": id, "summary": r.about, "tags": []string{cmp.Or(tag, "index")}, "parameters": r.parameters(), "x-belfry-role": r.needs.String(),
		"responses": object{"2XX": success, "default": object{"$ref": "#/components/responses/Problem"}},
	}
	if r.gives != nil {
		success["content"] = s.content(r.gives)
	}
	if s.ofRequest = true; r.takes != nil {
		operation["requestBody"] = object{"required": true, "content": s.content(r.takes)}
	}
	if r.needs == access.Nobody {
		operation["security"] = []object{}
	}
	return operation
}

func (r route) parameters() []object {
	parameters, text := []object{}, object{"type": "string"}
	for _, match := range pathParameter.FindAllStringSubmatch(r.path, -1) {
		parameters = append(parameters, object{"name": match[1], "in": "path", "required": true, "schema": text})
	}
	for _, name := range slices.Sorted(maps.Keys(r.query)) {
		about, required := strings.CutPrefix(r.query[name], "Required: ")
		parameter := object{"name": name, "in": "query", "description": about, "required": required, "schema": text}
		if strings.HasPrefix(about, "true: ") {
			parameter["schema"] = object{"type": "boolean"}
		} else if name == "limit" || name == "most" {
			parameter["schema"] = object{"type": "integer", "minimum": 1}
		}
		parameters = append(parameters, parameter)
	}
	return parameters
}

func (s schemas) content(body any) object {
	if mediaType, ok := body.(media); ok {
		return object{string(mediaType): object{"schema": object{"type": "string", "format": "binary"}}}
	}
	return object{"application/json": object{"schema": s.of(reflect.TypeOf(body))}}
}
