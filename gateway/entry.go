package gateway

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/yosida95/uritemplate/v3"

	"github.com/mcpgateway/mcp-gateway/auth"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
	"github.com/mcpgateway/mcp-gateway/policy"
	"github.com/mcpgateway/mcp-gateway/upstream"
	"github.com/mcpgateway/mcp-gateway/upstream/tool"
)

// Spec describes a tool, a prompt or a resource. Only Name is required.
type Spec struct {
	// Name is unique in its module.
	Name, Title, Description string
	// ReadOnly says that a tool changes nothing, and Harmless that what it changes it only adds.
	ReadOnly, Harmless bool
	// MIMEType is that of a resource.
	MIMEType string
}

// EntryInfo describes an Entry.
type EntryInfo struct {
	Spec
	// Kind is "tool", "prompt" or "resource".
	Kind string
	// Module is empty until it is registered.
	Module string
	// Definition is what its module lists, with its schemas. It must not be changed.
	Definition json.RawMessage
	// key is the name, or a resource's URI.
	key string
}

// Key returns "module__name".
func (i EntryInfo) Key() string { return i.Module + policy.Separator + i.Name }

// Entry is a Go function as a tool, a prompt or a resource. Register reports any fault in it.
type Entry struct {
	EntryInfo
	offer upstream.Offer
	err   error
}

type clientKey struct{}

// CallerFrom returns who calls, given the context of an Entry's function. Given any
// other it returns an empty Caller, which a Local refuses: nil would be the operator.
func CallerFrom(ctx context.Context) *auth.Caller { return LocalFrom(ctx).Caller }

// LocalFrom returns the client of an Entry's function, for the calls that the function makes. As those of a script
// tool, they have the caller's rights and are held to the caller's agent. Given any other context, it has no rights.
func LocalFrom(ctx context.Context) Local {
	client, _ := ctx.Value(clientKey{}).(*upstream.Client)
	client = cmp.Or(client, new(upstream.Client))
	caller, _ := client.Identity.(*auth.Caller)
	if caller == nil {
		return Local{Caller: new(auth.Caller)}
	}
	// A token that is good at one agent's URL alone is tied to that agent, as a key can be.
	if client.Agent != "" && caller.Reaches("", "") != nil && caller.Reaches("", client.Agent) == nil {
		tied := *caller
		tied.Grant.Agent = client.Agent
		caller = &tied
	}
	return Local{Caller: caller, Agent: client.Agent}
}

func newEntry(kind string, spec Spec, key string, offer upstream.Offer, err error) Entry {
	if spec.Name == "" {
		err = fmt.Errorf("a %s needs a Name", kind)
	}
	handle := offer.Handle
	offer.Handle = func(ctx context.Context, call *upstream.Call) (*wire.Value, error) {
		client := call.Client // the function may keep its context for longer than the call lasts
		return handle(context.WithValue(ctx, clientKey{}, &client), call)
	}
	return Entry{EntryInfo{Spec: spec, Kind: kind, Definition: offer.Definition, key: key}, offer, err}
}

// NewTool returns a tool whose schemas come from In and Out, by their json and
// jsonschema tags. In is a struct or a map, and arguments that do not fit it are
// refused. A string Out is the result's text, and a ToolResult is the whole result.
// Any other is structured content. The model reads an error's text.
func NewTool[In, Out any](spec Spec, run func(context.Context, In) (Out, error)) Entry {
	return toolEntry(spec, reflect.TypeFor[In](), reflect.TypeFor[Out](), func(ctx context.Context, in any) (any, error) {
		return run(ctx, *in.(*In))
	})
}

// toolEntry gives run a pointer to an in.
func toolEntry(spec Spec, in, out reflect.Type, run func(context.Context, any) (any, error)) Entry {
	if out == reflect.TypeFor[ToolResult]() || out == reflect.TypeFor[*ToolResult]() {
		out = reflect.TypeFor[any]() // it has no schema
	}
	own := tool.Spec{
		Name: spec.Name, Title: spec.Title, Description: spec.Description,
		ReadOnly: spec.ReadOnly, Harmless: spec.Harmless,
	}
	offer, err := tool.FromTypes(own, in, out, func(ctx context.Context, _ *upstream.Call, in any) (any, error) {
		got, err := run(ctx, in)
		if whole, ok := got.(*ToolResult); ok && whole != nil {
			got = *whole
		}
		if whole, ok := got.(ToolResult); ok && err == nil {
			return whole.encode()
		}
		return got, err
	})
	return newEntry("tool", spec, spec.Name, offer, err)
}

// PromptMessage is one turn of a prompt.
type PromptMessage struct {
	// Role is "user" or "assistant".
	Role    string  `json:"role"`
	Content Content `json:"content"`
}

// NewPrompt returns a prompt whose arguments are the fields of In, which are strings.
// A string Out is one message of the user's.
func NewPrompt[In any, Out string | []PromptMessage](spec Spec, run func(context.Context, In) (Out, error)) Entry {
	definition, input, err := promptDefinition(spec, reflect.TypeFor[In]())
	if err != nil {
		err = fmt.Errorf("prompt %q: %w", spec.Name, err)
	}
	handle := func(ctx context.Context, call *upstream.Call) (*wire.Value, error) {
		in, err := input.Decode(call.Message.Params().Get("arguments"))
		if err != nil {
			return nil, wire.Errorf(wire.CodeInvalidParams, "the arguments are not valid: %v", err)
		}
		out, err := run(ctx, *in.(*In))
		if err != nil {
			return nil, err
		}
		messages, _ := any(out).([]PromptMessage)
		if text, ok := any(out).(string); ok {
			messages = []PromptMessage{{"user", Content{Type: "text", Text: text}}}
		}
		return encodeValue(map[string]any{"messages": append([]PromptMessage{}, messages...)})
	}
	offer := upstream.Offer{Kind: wire.Prompts, Definition: definition, Handle: handle}
	return newEntry("prompt", spec, spec.Name, offer, err)
}

func promptDefinition(spec Spec, in reflect.Type) ([]byte, *tool.Input, error) {
	input, err := tool.NewInput(in)
	if err != nil {
		return nil, nil, err
	}
	schema := input.Schema()
	required := map[string]bool{}
	for name := range schema.Get("required").All() {
		required[name.Text()] = true
	}
	var arguments []*wire.Value
	for property := range schema.Get("properties").All() {
		if !property.Get("type").Is("string") {
			return nil, nil, fmt.Errorf("its argument %q is not a string, as MCP requires", property.Key())
		}
		arguments = append(arguments, wire.Object().Set("name", wire.String(property.Key())).
			Set("description", property.Get("description")).Set("required", wire.Marshal(required[property.Key()])))
	}
	return spec.listed().Set("arguments", wire.Array(arguments...)).Bytes(), input, nil
}

// NewResource returns a resource, or with a uri such as "ticket:///{id}" a template.
// read gets the URI that is asked for.
func NewResource[Out string | []byte](uri string, spec Spec, read func(ctx context.Context, uri string) (Out, error)) Entry {
	kind := wire.Resources
	if strings.Contains(uri, "{") {
		kind = wire.Templates
	}
	var err error
	_, badTemplate := uritemplate.New(uri)
	if !strings.Contains(uri, ":") || kind == wire.Templates && badTemplate != nil {
		err = fmt.Errorf("resource %q: %q is not a URI with a scheme, or a template of one", spec.Name, uri)
	}
	handle := func(ctx context.Context, call *upstream.Call) (*wire.Value, error) {
		asked, _ := call.Message.Name()
		out, err := read(ctx, asked)
		contents := wire.Object().Set("uri", wire.String(asked)).Set("mimeType", unlessEmpty(spec.MIMEType))
		if blob, ok := any(out).([]byte); ok {
			contents.Set("blob", wire.String(base64.StdEncoding.EncodeToString(blob)))
		} else {
			contents.Set("text", wire.String(string(out)))
		}
		return wire.Object().Set("contents", wire.Array(contents)), err
	}
	definition := spec.listed().Set(wire.Kinds[kind].Key, wire.String(uri)).Set("mimeType", unlessEmpty(spec.MIMEType))
	offer := upstream.Offer{Kind: kind, Definition: definition.Bytes(), Handle: handle}
	return newEntry("resource", spec, uri, offer, err)
}

func (s Spec) listed() *wire.Value {
	return wire.Object().Set("name", wire.String(s.Name)).Set("title", unlessEmpty(s.Title)).Set("description", unlessEmpty(s.Description))
}

func unlessEmpty(text string) *wire.Value {
	if text == "" {
		return nil
	}
	return wire.String(text)
}
