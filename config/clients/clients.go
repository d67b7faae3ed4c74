// Package clients knows the MCP clients: what connects each to a gateway, and where each keeps its own servers.
package clients

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpgateway/mcp-gateway/internal/weburl"
)

// KeyVariable is the variable that snippets take the key from.
const KeyVariable = "GATEWAY_KEY"

// AdminKeyVariable is KeyVariable for the admin MCP server.
const AdminKeyVariable = "GATEWAY_ADMIN_KEY"

// serverName is what a client calls the gateway.
const serverName = "gateway"

// Client is a program or a hosted API that can use a gateway.
type Client struct {
	Name  string `json:"name"`
	Title string `json:"title"`

	// hosted reports that it connects from its vendor's network.
	hosted  bool
	snippet func(Target) Snippet
	// signIn says how a person signs in with it, with NAME for the server. It is empty if the snippet needs a key.
	signIn string
}

var all = []Client{
	{"claude-desktop", "Claude Desktop", false, claudeDesktop, claudeConnector.signIn},
	{"claude-code", "Claude Code", false, claudeCode, "Then run /mcp in Claude Code to sign in."},
	{"cursor", "Cursor", false, cursor, "Then sign in from the server's entry in Cursor's MCP settings."},
	{"vscode", "VS Code", false, vscode, "VS Code asks you to sign in when it starts the server."},
	{"codex", "Codex", false, codex, `Then run "codex mcp login NAME" to sign in.`},
	{"gemini-cli", "Gemini CLI", false, geminiCLI, "Then run /mcp auth NAME in Gemini CLI to sign in."},
	{"windsurf", "Windsurf", false, windsurf, "Then sign in from the server's entry in Windsurf's MCP settings."},
	{"cline", "Cline", false, cline, ""},
	{"roo", "Roo Code", false, roo, ""},
	{"zed", "Zed", false, zed, "Then sign in from the server's entry in Zed's agent settings."},
	{"opencode", "opencode", false, opencode, `Then run "opencode mcp auth NAME" to sign in.`},
	{"curl", "curl", false, curl, ""},
	{"anthropic", "Anthropic Messages API", true, anthropic, ""},
	{"openai", "OpenAI Responses API", true, openAI, ""},
	{"gemini", "Gemini Interactions API", true, gemini, ""},
}

// claudeConnector is how Claude Desktop reaches a gateway that it signs in to.
var claudeConnector = Client{
	Title: "Claude connector", hosted: true, snippet: customConnector, signIn: "Then choose Connect to sign in.",
}

// All returns the clients, in the order to offer them in.
func All() []Client { return slices.Clone(all) }

// Names returns the names that Connect takes.
func Names() (names []string) {
	for _, c := range all {
		names = append(names, c.Name)
	}
	return names
}

// Target is what to connect to.
type Target struct {
	// URL is the gateway's, with or without /mcp.
	URL string
	// Tenant picks one of the tenants that a credential has.
	Tenant string
	// Agent or Server narrows the endpoint.
	Agent, Server string
	// Admin picks the admin MCP server.
	Admin bool
	// Open says that the gateway takes no key.
	Open bool
	// Login says that people sign in to the gateway. A client that can do so is given no key, which would stop it.
	Login bool
	// Program is the gateway's binary, for a client that needs a bridge. Default: "gateway".
	Program string
}

// name returns what the client is to call the target.
func (t Target) name() string {
	if t.Admin {
		return serverName + "_admin"
	}
	return serverName
}

func (t Target) keyVariable() string {
	if t.Admin {
		return AdminKeyVariable
	}
	return KeyVariable
}

// Snippet is text to paste. It never holds a key.
type Snippet struct {
	Text string `json:"text"`
	// Language is json, toml, shell or text.
	Language string `json:"language"`
	// Notes say where it goes, and what else it needs.
	Notes []string `json:"notes"`
}

// Connect returns the snippet that connects the named client to t.
func Connect(name string, t Target) (Snippet, error) {
	i := slices.Index(Names(), name)
	if i < 0 {
		return Snippet{}, fmt.Errorf("unknown client %.40q; the clients are %s", name, strings.Join(Names(), ", "))
	}
	u, err := t.endpoint()
	if err != nil {
		return Snippet{}, err
	}
	t.URL = u.String()
	return all[i].connect(t, u), nil
}

func (c Client) connect(t Target, u *url.URL) Snippet {
	signsIn := t.Login && c.signIn != ""
	if signsIn {
		t.Open = true
	}
	if signsIn && c.Name == "claude-desktop" { // its file starts only programs, and "gateway stdio" cannot sign in
		c = claudeConnector
	}
	s := c.snippet(t)
	switch {
	case signsIn:
		s.Notes = append(s.Notes, strings.ReplaceAll(c.signIn, "NAME", t.name()))
	case t.Login:
		s.Notes = append(s.Notes, "With this snippet a person cannot sign in, so it needs a key. An admin can make one.")
	}
	s.Notes = append(s.Notes, c.warnings(u, t.Open)...)
	return s
}

// narrowed matches the path of an agent's or a server's endpoint.
var narrowed = regexp.MustCompile(`(/agents/[^/]+/mcp|/mcp/[^/]+)$`)

// endpoint returns a URL with nothing in it that a client would expand, as Cursor does ${...}.
func (t Target) endpoint() (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(t.URL))
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("the URL must be http or https, such as https://mcp.example.com")
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return nil, errors.New("the URL must have no user, query or fragment, which could hold a key")
	case t.Agent != "" && t.Server != "":
		return nil, errors.New("an endpoint is an agent's or a server's; choose one")
	case t.Admin && t.Agent+t.Server+t.Tenant != "":
		return nil, errors.New("the admin endpoint has no agent, server or tenant")
	}
	path := strings.TrimRight(u.EscapedPath(), "/")
	base := strings.TrimSuffix(path, "/mcp")
	switch {
	case (t.Admin || t.Agent+t.Server != "") && narrowed.MatchString(path):
		return nil, errors.New("the URL is an agent's or a server's endpoint already; give the gateway's own")
	case t.Admin:
		path = strings.TrimSuffix(base, "/admin") + "/admin/mcp"
	case t.Agent != "":
		path = base + "/agents/" + url.PathEscape(t.Agent) + "/mcp"
	case t.Server != "":
		path = base + "/mcp/" + url.PathEscape(t.Server)
	case !strings.Contains(path, "/mcp/"):
		path = base + "/mcp"
	}
	if t.Tenant != "" {
		path += "?tenant=" + url.QueryEscape(t.Tenant)
	}
	return url.Parse((&url.URL{Scheme: u.Scheme, Host: u.Host}).String() + path)
}

func isPrivate(host string) bool {
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.IsPrivate() || !ip.IsGlobalUnicast()
	}
	return !strings.Contains(host, ".") || inDomain(host, "localhost", "local", "internal", "svc", "home.arpa")
}

func inDomain(host string, domains ...string) bool {
	return slices.ContainsFunc(domains, func(domain string) bool { return strings.HasSuffix("."+host, "."+domain) })
}

func (c Client) warnings(u *url.URL, open bool) (notes []string) {
	host := strings.ToLower(strings.TrimSuffix(u.Hostname(), "."))
	local := weburl.IsLoopback(host)
	if c.hosted && (local || isPrivate(host)) {
		notes = append(notes, fmt.Sprintf("Warning: the %s connects from its own network and cannot reach %s. Give the gateway a public HTTPS URL.", c.Title, host))
	}
	switch {
	case u.Scheme == "https":
	case c.hosted:
		notes = append(notes, fmt.Sprintf("Warning: the %s needs an HTTPS URL, and this one is plain HTTP.", c.Title))
	case !local && !open:
		notes = append(notes, "Warning: the URL is plain HTTP, so the key crosses the network unencrypted.")
	}
	return notes
}
