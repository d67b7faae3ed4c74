package proxy

import (
	"context"
	"errors"
	"time"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/catalog"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/codemode"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/session"
	"github.com/mcpgateway/mcp-gateway/gateway/internal/snapshot"
	"github.com/mcpgateway/mcp-gateway/internal/budget"
	"github.com/mcpgateway/mcp-gateway/internal/javascript"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
	"github.com/mcpgateway/mcp-gateway/upstream"
)

// Code mode is an upstream in this process, whose tools search the catalog and run scripts. A script can also be
// served as a tool. Each call that a script makes is a request of its own, by the same caller, on the same path.

func (p *Proxy) newCodeTools() *catalog.View {
	var offers []upstream.Offer
	for _, name := range []string{
		codemode.SearchTools, codemode.GetToolDetails, codemode.ExecuteCode, codemode.Code, codemode.CallTool,
	} {
		// These are only for routing. The definitions that a client sees depend on its view.
		definition := wire.Object().Set("name", wire.String(name)).Bytes()
		offers = append(offers, upstream.Offer{Kind: wire.Tools, Definition: definition, Handle: p.callCodeTool})
	}
	skillTool := wire.Object().Set("name", wire.String(snapshot.SkillTool)).Bytes()
	offers = append(offers, upstream.Offer{Kind: wire.Tools, Definition: skillTool, Handle: p.callSkillTool})
	server := config.Server{Name: codemode.Server, MaxDuration: 365 * 24 * time.Hour} // scripts have their own limits
	return p.Snapshots.BuiltinCatalog(server, upstream.About{Interactive: true}, offers).View(snapshot.Unrestricted)
}

func (p *Proxy) callCodeTool(ctx context.Context, call *upstream.Call) (*wire.Value, error) {
	caller := p.scriptCallerWithin(call)
	c := &caller.client
	s := p.Snapshots.WaitDuringStartup(ctx, &c.Endpoint, nil)
	params := call.Message.Params()
	ctx = p.turns.WithSender(ctx, senderOf(c.Caller))
	result, err := s.CodeView(&c.Viewer).Call(ctx, codemode.Request{
		Mode:      s.CodeMode(&c.Endpoint),
		Name:      params.Get("name").Text(),
		Arguments: params.Get("arguments").Bytes(),
		Caller:    caller,
		Runner:    s.Runner(c.Caller.Tenant),
	})
	return wire.Raw(result), err
}

// RunScriptTool runs a script that is served as a tool, with the tools of whoever has called it.
func (p *Proxy) RunScriptTool(ctx context.Context, call *upstream.Call, code string, input []byte) javascript.Outcome {
	caller := p.scriptCallerWithin(call)
	caller.client.Server = "" // a script names tools as the merged catalog does, whichever endpoint it is called on
	return caller.run(ctx, code, input)
}

// RunScript runs a script with the tools that an endpoint offers its caller.
func (p *Proxy) RunScript(ctx context.Context, at snapshot.Endpoint, code string) javascript.Outcome {
	c := session.Client{Viewer: snapshot.Viewer{Endpoint: at}, Capabilities: wire.NoCapabilities}
	claim := p.localClaim(ctx, &at)
	defer claim.Release()
	return p.newScriptCaller(c).run(budget.With(ctx, claim), code, nil)
}

// scriptCaller makes the calls of one script.
type scriptCaller struct {
	proxy  *Proxy
	client client
	// meta is the _meta of each call, which carries the trace context.
	meta []byte
}

func (p *Proxy) newScriptCaller(c session.Client) *scriptCaller {
	// Like a legacy client, a script wants the final answer to each call. Unlike one, it can parse any content.
	c.Revision = wire.Rev20251125
	c.ContentRevision = wire.Rev20260728
	return &scriptCaller{proxy: p, client: client{Client: c}}
}

// scriptCallerWithin returns the caller for a script that runs within a client's call.
func (p *Proxy) scriptCallerWithin(call *upstream.Call) *scriptCaller {
	parent := call.Peer.(*relay)
	caller := p.newScriptCaller(parent.client.Client)
	caller.client.parent = parent
	caller.client.Transport = "" // its requests come from this process
	meta := wire.Object()
	for _, key := range []string{"traceparent", "tracestate", "baggage"} {
		meta.Set(key, call.Message.Meta().Get(key))
	}
	if !meta.Empty() {
		caller.meta = meta.Bytes()
	}
	return caller
}

func (sc *scriptCaller) run(ctx context.Context, code string, input []byte) javascript.Outcome {
	c := &sc.client
	s := sc.proxy.Snapshots.WaitDuringStartup(ctx, &c.Endpoint, nil)
	ctx = sc.proxy.turns.WithSender(ctx, senderOf(c.Caller))
	return s.Runner(c.Caller.Tenant).Run(ctx, s.CodeView(&c.Viewer), sc, code, input)
}

// Call implements codemode.Caller.
func (sc *scriptCaller) Call(ctx context.Context, name string, arguments []byte) ([]byte, error) {
	params := wire.Object().Set("name", wire.String(name)).Set("arguments", wire.Raw(arguments))
	return sc.request(ctx, wire.CallTool, params)
}

// request makes a request as the caller, and returns its result.
func (sc *scriptCaller) request(ctx context.Context, method string, params *wire.Value) ([]byte, error) {
	params.Set("_meta", wire.Raw(sc.meta))
	if settings := sc.proxy.Snapshots.Settings(); params.Size() > settings.Config.MaxBody {
		return nil, settings.ErrTooLarge()
	}
	m, err := newMessage(method, params)
	if err != nil {
		return nil, err
	}
	memory := ClaimOnCall(budget.From(ctx), m.Size()) // whoever takes the result releases the claim
	answer := sc.proxy.Answer(ctx, &Request{Message: m, client: sc.client, id: wire.Int(1), memory: memory})
	if answer == nil {
		return nil, errors.New("the call was cancelled")
	}
	defer answer.Release()
	return answer.Result().Bytes(), answer.Err()
}
