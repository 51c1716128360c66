package admin

import (
	"cmp"
	"encoding"
	"encoding/json"
	"path"
	"reflect"
	"strings"
	"time"

	"github.com/belfry-mq/belfry/broker/resource"
)

// object is one of JSON.
type object = map[string]any

// schemas describes Go's types as encoding/json writes them. It keeps each named struct, for others to refer to.
type schemas struct {
	components object
	names      map[reflect.Type]string
	// A request may leave out any field that is not tagged as required.
	ofRequest bool
}

func (s schemas) of(t reflect.Type) object {
	switch pointer := reflect.PointerTo(t); {
	case t == reflect.TypeFor[time.Time]():
		return object{"type": "string", "format": "date-time"}
	case t == reflect.TypeFor[resource.Patterns]():
		return object{"oneOf": []object{{"type": "string"}, {"type": "array", "items": object{"type": "string"}}}}
	case t.Kind() == reflect.Interface, pointer.Implements(reflect.TypeFor[json.Marshaler]()):
		return object{"nullable": true}
	case t.Kind() == reflect.String, pointer.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return object{"type": "string"}
	case t == reflect.TypeFor[[]byte]():
		return object{"type": "string", "format": "byte"}
	}
	switch t.Kind() {
	case reflect.Bool:
		return object{"type": "boolean"}
	case reflect.Float32, reflect.Float64:
		return object{"type": "number"}
	case reflect.Pointer:
		return s.of(t.Elem())
	case reflect.Slice, reflect.Array:
		return object{"type": "array", "items": s.of(t.Elem()), "nullable": true}
	case reflect.Map:
		return object{"type": "object", "additionalProperties": s.of(t.Elem()), "nullable": true}
	case reflect.Struct:
		return s.refer(t)
	}
	return object{"type": "integer", "format": "int64"}
}

func (s schemas) refer(t reflect.Type) object {
	if t.Name() == "" || strings.Contains(t.Name(), "[") { // as that of a generic type
		return s.ofStruct(t)
	}
	if s.names[t] == "" {
		name := capitalized(t.Name())
		if s.components[name] != nil {
			name = capitalized(path.Base(t.PkgPath())) + name
		}
		s.names[t], s.components[name] = name, object{} // first, since it may have itself as a part
		s.components[name] = s.ofStruct(t)
	}
	return object{"$ref": "#/components/schemas/" + s.names[t]}
}

func (s schemas) ofStruct(t reflect.Type) object {
	properties, required := object{}, []string{}
	for _, field := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if !field.IsExported() || name == "-" || field.Anonymous && name == "" {
			continue
		}
		name = cmp.Or(name, field.Name)
		if properties[name] = s.of(field.Type); strings.Contains(options, "omit") || s.ofRequest && field.Tag.Get("required") == "" {
			continue
		}
		if required = append(required, name); field.Type.Kind() == reflect.Pointer {
			properties[name] = object{"allOf": []any{properties[name]}, "nullable": true}
		}
	}
	schema := object{"type": "object", "properties": properties}
	if len(required) > 0 {
		schema["required"] = required
	}
	return schema
}

func capitalized(word string) string { return strings.ToUpper(word[:1]) + word[1:] }
