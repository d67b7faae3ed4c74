package openapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpgateway/mcp-gateway/internal/wire"
)

const (
	maxToolName    = 128
	maxTitle       = 200
	maxDescription = 2000
)

var methods = []string{"get", "head", "post", "put", "patch", "delete", "options"}

// addDocument adds the operations of the server's document, if it has one.
func (t *toolSet) addDocument(ctx context.Context) error {
	if t.config.HTTPTools.DocumentFile == "" && t.config.HTTPTools.DocumentURL == "" {
		return nil
	}
	from, text, err := t.readSource(ctx)
	if err != nil {
		return fmt.Errorf("%s: %w", from.name, err)
	}
	doc, err := parseDocument(from, text)
	if err != nil {
		return fmt.Errorf("%s: %w", from.name, err)
	}
	if err := t.addPaths(ctx, doc); err != nil {
		return fmt.Errorf("%s: %w", from.name, err)
	}
	return nil
}

func (t *toolSet) addPaths(ctx context.Context, doc *document) error {
	offered, skipped := len(t.offers), len(t.skipped)
	for path := range doc.root.Get("paths").All() {
		if strings.HasPrefix(path.Key(), "x-") || ctx.Err() != nil {
			continue
		}
		item, err := doc.resolve(path)
		if err != nil {
			t.skip(doc.name+": "+path.Key(), err)
		}
		for _, method := range methods {
			if item.Get(method) == nil {
				continue
			}
			e := entry{doc, strings.ToUpper(method), path.Key(), item, item.Get(method)}
			// An error in the server that all operations share is the document's, and is reported once.
			service, err := t.serviceOf(e)
			if err != nil && e.ownServer() == nil {
				return err
			}
			t.add(doc.name+": "+e.method+" "+e.path, func() (*operation, error) {
				if err != nil {
					return nil, err
				}
				return e.operation(service, t.names)
			})
		}
	}
	switch {
	case len(t.offers) > offered:
		return ctx.Err()
	case len(t.skipped) > skipped:
		return fmt.Errorf("none of its operations can be served; the first is %w", t.skipped[skipped])
	}
	return errors.New("it has no operations")
}

// entry is an operation as it stands in its document.
type entry struct {
	doc          *document
	method, path string
	// pathItem is the Path Item Object that holds spec, the Operation Object.
	pathItem, spec *wire.Value
}

// ownServer returns the server that replaces the document's for this operation, or nil.
func (e entry) ownServer() *wire.Value {
	return cmp.Or(e.spec.Get("servers").Child("0"), e.pathItem.Get("servers").Child("0"))
}

func (t *toolSet) serviceOf(e entry) (*service, error) {
	if t.config.URL != "" {
		return t.service(t.config.URL)
	}
	server := cmp.Or(e.ownServer(), e.doc.root.Get("servers").Child("0"))
	named := placeholder.ReplaceAllStringFunc(cmp.Or(server.Get("url").Text(), "/"), func(match string) string {
		return cmp.Or(textOf(server.Get("variables").Get(placeholderName(match)).Get("default")), match)
	})
	if strings.Contains(named, "{") {
		return nil, fmt.Errorf(`the server %.200q has a variable with no default; set "url"`, named)
	}
	return t.serviceAt(e.doc.source, named)
}

func (e entry) operation(service *service, names map[string]bool) (op *operation, err error) {
	if !e.spec.IsObject() {
		return nil, errors.New("it is not an object")
	}
	summary := strings.TrimSpace(e.spec.Get("summary").Text())
	op = &operation{
		name: e.name(names), title: clipWords(summary, maxTitle), description: e.description(summary),
		service: service, method: e.method, accept: e.accept(),
	}
	op.path, err = parsePath(e.path)
	if err != nil {
		return nil, err
	}
	// The schemas are cut shorter until they fit.
	for _, depth := range depths {
		err = e.readArguments(op, newConverter(e.doc, depth))
		if !errors.Is(err, errTooLarge) {
			break
		}
	}
	return op, err
}

// name is the operationId or, if there is none or it is taken, the method and path.
func (e entry) name(taken map[string]bool) string {
	name := safeName(e.spec.Get("operationId").Text(), maxToolName)
	if name == "" || taken[name] {
		return safeName(strings.ToLower(e.method)+e.path, maxToolName)
	}
	return name
}

func (e entry) description(summary string) string {
	text := strings.TrimSpace(e.spec.Get("description").Text())
	if !strings.HasPrefix(text, summary) {
		text = strings.TrimSpace(summary + "\n\n" + text)
	}
	text = cmp.Or(text, e.method+" "+e.path)
	if e.spec.Get("deprecated").IsTrue() {
		text = "Deprecated. " + text
	}
	return clipWords(text, maxDescription)
}

// accept asks for JSON if a success can be that.
func (e entry) accept() string {
	for response := range e.spec.Get("responses").All() {
		if !strings.HasPrefix(response.Key(), "2") {
			continue
		}
		response, _ = e.doc.resolve(response) // a bad $ref here does not keep the operation from working
		media := mediaType(preferred(response.Get("content")).contentType)
		if isJSON(media) && !strings.Contains(media, "*") {
			return media + ", */*;q=0.1"
		}
	}
	return "*/*"
}

func (e entry) readArguments(op *operation, schemas *converter) error {
	op.parameters = nil
	seen := map[[2]string]bool{}
	// The operation's parameters come first, as they replace those of its path.
	all := slices.Collect(e.spec.Get("parameters").All())
	all = slices.AppendSeq(all, e.pathItem.Get("parameters").All())
	for _, listed := range all {
		written, err := e.doc.resolve(listed)
		if err != nil {
			return err
		}
		in, name := written.Get("in").Text(), textOf(written.Get("name"))
		key := [2]string{in, name}
		if in == inHeader {
			key = nameKey(in, name)
		}
		if seen[key] || name != "" && op.reserved(in, name) || in == inPath && !slices.Contains(op.path.names(), name) {
			continue
		}
		p, err := readParameter(in, name, written, schemas)
		if err != nil {
			return fmt.Errorf("parameter %.100q: %w", name, err)
		}
		seen[key] = true
		op.parameters = append(op.parameters, p)
	}
	op.parameters = op.path.withMissing(op.parameters)
	if err := e.readBody(op, schemas); err != nil {
		return fmt.Errorf("requestBody: %w", err)
	}
	op.defs = schemas.definitions()
	return schemas.err
}

func readParameter(in, name string, written *wire.Value, schemas *converter) (p *parameter, err error) {
	p = &parameter{in: in, name: name, required: in == inPath || written.Get("required").IsTrue()}
	if err := p.setStyle(written.Get("style").Text(), written.Get("explode")); err != nil {
		return nil, err
	}
	schema := written.Get("schema")
	if schema == nil {
		content := preferred(written.Get("content"))
		schema = content.Get("schema")
		p.asJSON = isJSON(mediaType(content.contentType))
	}
	schemas.spend(len(name) + len(`"":{},`))
	p.schema = withDescription(schemas.convert(schema, 0), written)
	p.members = schemas.shapeOf(schema).names
	return p, schemas.err
}
