package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/mcpgateway/mcp-gateway/internal/wire"
)

const (
	// maxSchema bounds the text that a tool's schemas take from the document, roughly.
	maxSchema = 32 << 10
	// maxSteps bounds the work of one try, as references can multiply a small document without end.
	maxSteps = 20_000
)

// depths are the levels of nesting that are tried in turn. Below the last level only types are kept.
var depths = []int{16, 8, 5, 3, 2, 1, 0}

var errTooLarge = errors.New("its arguments are too many to describe")

// converter turns the schemas of one operation into JSON Schema 2020-12 that stands alone.
// It keeps only keywords that it knows to be well formed. Leaving one out never refuses a valid value.
type converter struct {
	doc         *document
	depth       int
	size, steps int
	err         error
	inlining    []string // the references that lead to the schema at hand
	recursive   []string // those that have an entry in $defs
}

func newConverter(doc *document, depth int) *converter {
	return &converter{doc: doc, depth: depth}
}

// spend counts bytes of the schema toward maxSchema.
func (c *converter) spend(size int) {
	c.size += size
	if c.size > maxSchema {
		c.err = cmp.Or(c.err, errTooLarge)
	}
}

// step reports whether work may go on.
func (c *converter) step() bool {
	c.steps++
	if c.steps > maxSteps {
		c.err = cmp.Or(c.err, errTooLarge)
	}
	return c.err == nil
}

func (c *converter) target(ref string) *wire.Value {
	found, err := c.doc.target(ref)
	if err != nil {
		c.err = cmp.Or(c.err, err)
		return nil
	}
	_, err = c.doc.resolve(found) // a circle of references is an error too
	c.err = cmp.Or(c.err, err)
	return found
}

// convert always returns an object, since some clients take nothing else for a schema.
func (c *converter) convert(schema *wire.Value, level int) *wire.Value {
	return c.convertPart(schema, level, nil)
}

// convertPart is convert for one part of an allOf or the like. It leaves out the
// properties in readOnly, which any of the parts may have marked so.
func (c *converter) convertPart(schema *wire.Value, level int, readOnly map[string]bool) *wire.Value {
	out := wire.Object()
	if !schema.IsObject() || !c.step() {
		return out
	}
	copyTypes(out, schema)
	if level < c.depth {
		copyKeywords(out, schema)
	}
	c.spend(out.Size())
	if level < c.depth {
		if readOnly == nil && hasAny(schema, "properties", "required", "allOf") {
			readOnly = c.shapeOf(schema).readOnly
		}
		c.addMembers(out, schema, level+1, readOnly)
		c.addItems(out, schema, level+1)
		c.addParts(out, schema, level+1, readOnly)
	} else if schema.Get("type").Is("array") {
		out.Set("items", wire.Object())
	}
	if ref := schema.Get("$ref"); ref.IsString() {
		out = withSiblings(c.reference(ref.Text(), level, readOnly), out)
	}
	if schema.Get("nullable").IsTrue() {
		out = orNull(out)
	}
	return out
}

// reference writes the target of a $ref in place. A recursive one goes to $defs instead.
func (c *converter) reference(ref string, level int, readOnly map[string]bool) *wire.Value {
	if !slices.Contains(c.inlining, ref) {
		c.inlining = append(c.inlining, ref)
		defer func() { c.inlining = c.inlining[:len(c.inlining)-1] }()
		return c.convertPart(c.target(ref), level, readOnly)
	}
	if level >= c.depth {
		return wire.Object()
	}
	if !slices.Contains(c.recursive, ref) {
		c.recursive = append(c.recursive, ref)
	}
	return wire.Object().Set("$ref", wire.String("#/$defs/"+c.definitionName(ref)))
}

func (c *converter) definitionName(ref string) string {
	return fmt.Sprintf("%s_%d", safeName(path.Base(ref), maxArgumentName), slices.Index(c.recursive, ref)+1)
}

// definitions returns the $defs of the recursive schemas, or nil.
func (c *converter) definitions() *wire.Value {
	if len(c.recursive) == 0 {
		return nil
	}
	defs := wire.Object()
	for i := 0; i < len(c.recursive) && c.err == nil; i++ { // converting one may find more
		c.inlining = slices.Clone(c.recursive)
		defs.Set(c.definitionName(c.recursive[i]), c.convert(c.target(c.recursive[i]), 0))
	}
	return defs
}

func (c *converter) addMembers(out, schema *wire.Value, level int, readOnly map[string]bool) {
	for property := range membersOf(schema.Get("properties")) {
		c.spend(len(property.Key()))
		if !readOnly[property.Key()] && c.err == nil {
			out.Ensure("properties").Set(property.Key(), c.convert(property, level))
		}
	}
	var required []string
	for name := range itemsOf(schema.Get("required")) {
		c.spend(name.Size())
		if c.err == nil && !readOnly[textOf(name)] && !slices.Contains(required, textOf(name)) {
			required = append(required, textOf(name))
		}
	}
	out.Set("required", stringList(required))
	additional := schema.Get("additionalProperties")
	switch {
	case schema.Get("patternProperties") != nil: // left out, so what it allows must stay allowed
	case additional.IsBool():
		out.Set("additionalProperties", additional.Clone())
	case additional.IsObject():
		out.Set("additionalProperties", c.convert(additional, level))
	}
}

func (c *converter) addItems(out, schema *wire.Value, level int) {
	out.Set("prefixItems", c.convertAll(schema.Get("prefixItems"), level, nil))
	// Some model APIs refuse an array without items.
	if items := schema.Get("items"); items.IsObject() || schema.Get("type").Is("array") {
		out.Set("items", c.convert(items, level))
	}
}

// addParts writes oneOf as anyOf: alternatives in documents often overlap, and overlap more once they are cut short.
func (c *converter) addParts(out, schema *wire.Value, level int, readOnly map[string]bool) {
	out.Set("allOf", c.convertAll(schema.Get("allOf"), level, readOnly))
	out.Set("anyOf", c.convertAll(cmp.Or(schema.Get("oneOf"), schema.Get("anyOf")), level, readOnly))
}

func (c *converter) convertAll(list *wire.Value, level int, readOnly map[string]bool) *wire.Value {
	var converted []*wire.Value
	for schema := range itemsOf(list) {
		c.spend(len("{},"))
		if c.err == nil {
			converted = append(converted, c.convertPart(schema, level, readOnly))
		}
	}
	if len(converted) == 0 {
		return nil
	}
	return wire.Array(converted...)
}

// withSiblings joins the target of a $ref and the keywords that stand next to it.
func withSiblings(target, own *wire.Value) *wire.Value {
	for keyword := range own.All() {
		if !slices.Contains(annotationKeywords, keyword.Key()) {
			return wire.Object().Set("allOf", wire.Array(target, own))
		}
	}
	for keyword := range own.All() {
		target.Set(keyword.Key(), keyword)
	}
	return target
}

// orNull is OpenAPI 3.0's nullable.
func orNull(schema *wire.Value) *wire.Value {
	if hasAny(schema, "allOf", "anyOf", "$ref", "const") {
		return wire.Object().Set("anyOf", wire.Array(schema, typed("null")))
	}
	if types := schema.Get("type"); types != nil {
		schema.Set("type", including(types, wire.String("null")))
	}
	if enum := schema.Get("enum"); enum != nil {
		schema.Set("enum", including(enum, wire.Literal("null")))
	}
	return schema
}

func hasAny(schema *wire.Value, keywords ...string) bool {
	return slices.ContainsFunc(keywords, func(keyword string) bool { return schema.Get(keyword) != nil })
}

// including returns a list, or a single value, as a list that has item.
func including(list, item *wire.Value) *wire.Value {
	all := []*wire.Value{list}
	if list.IsArray() {
		all = slices.Collect(list.All())
	}
	if !slices.ContainsFunc(all, func(v *wire.Value) bool { return v.String() == item.String() }) {
		all = append(all, item)
	}
	return wire.Array(all...)
}

// withDescription gives a schema the description of its owner, if that has one.
func withDescription(schema, owner *wire.Value) *wire.Value {
	if text := strings.TrimSpace(owner.Get("description").Text()); text != "" {
		schema.Set("description", wire.String(clipWords(text, maxArgumentDescription)))
	}
	return schema
}

func typed(name string) *wire.Value { return wire.Object().Set("type", wire.String(name)) }

// stringList returns nil for no texts.
func stringList(texts []string) *wire.Value {
	if len(texts) == 0 {
		return nil
	}
	return wire.Marshal(texts)
}

func membersOf(v *wire.Value) iter.Seq[*wire.Value] { return allIf(v.IsObject(), v) }
func itemsOf(v *wire.Value) iter.Seq[*wire.Value]   { return allIf(v.IsArray(), v) }

func allIf(ok bool, v *wire.Value) iter.Seq[*wire.Value] {
	if !ok {
		v = nil
	}
	return v.All()
}
