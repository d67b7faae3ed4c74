package config

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/mcpgateway/mcp-gateway/internal/tree"
)

const (
	defaultTimeout     = 5 * time.Minute
	defaultIdleTimeout = 30 * time.Minute
	// timeoutsPerCall gives the default max_duration.
	timeoutsPerCall = 10
	// A process costs far more than an HTTP session.
	defaultMaxProcesses = 64
	defaultMaxSessions  = 1000
)

// serverEntry is a Server with what only the file has.
type serverEntry struct {
	Server
	disabled bool
}

func (s *serverEntry) fields() []field {
	return slices.Concat(s.packFields(), s.httpToolFields(), s.inProcessFields(),
		s.urlFields(), s.credentialFields(), s.commandFields(), s.sharedFields())
}

func (s *serverEntry) sharedFields() []field {
	transport := binding{schema: transportKind.schema, target: &s.Transport, read: s.readTransport}
	return slices.Concat([]field{
		{"type", remoteUpdatable | visible,
			"How to reach the server. Default: stdio for a command, and detected for a URL.",
			transport},
		{"transport", remoteUpdatable | visible, "Another name for type.", transport.neverWritten()},
		{"prefix", updatable | visible,
			`What goes before "__" in merged names; "" leaves names and URIs untouched. It has letters, digits, _ ` +
				`and -. Only "" may be shared by servers. Default: the server's name.`,
			into(&s.Prefix, prefixKind).writtenAs(s.writePrefix)},
		{"timeout", updatable | visible,
			"How long a call may wait for its answer or its next progress report. Default: 5m.",
			into(&s.Timeout, timeoutKind)},
		{"max_duration", updatable | visible,
			"How long a call may last, however much progress it reports. Default: ten times timeout.",
			into(&s.MaxDuration, duration)},
		{"isolation", updatable | visible, "Who may share one session or process. Default: caller.",
			into(&s.Isolation, oneOf(IsolateSession, IsolateCaller, IsolateTenant, IsolateShared))},
		{"max_sessions", updatable | visible,
			"The most sessions or processes kept at once. Default: 64 for a command, 1000 for a URL.",
			into(&s.MaxSessions, integer(1, 1_000_000))},
		{"idle_timeout", updatable | visible, "How long an unused session or process is kept. Default: 30m.",
			into(&s.IdleTimeout, duration)},
		{"disabled", updatable | visible,
			"Leaves the server out. Its variables and files need not exist.",
			into(&s.disabled, boolean)},
		{"tools", updatable | visible, "New names and descriptions, by each tool's original name.",
			into(&s.Tools, overrideMap())},
	}, s.guardFields(), clientServerFields())
}

func serverMap() kind[[]Server] {
	bareURL := schema{"type": "string", "description": "The server's URL."}
	entry := schema{"anyOf": []schema{bareURL, objectSchema(new(serverEntry).fields())}}
	return kind[[]Server]{mapSchema(entry), readServers}
}

func readServers(v value) ([]Server, bool) {
	var servers []Server
	prefixOwners := map[string]string{}
	for _, entry := range entries(v, "server") {
		s, enabled := readServer(entry)
		v.r.servers.names = append(v.r.servers.names, s.Name)
		v.r.servers.prefixes = append(v.r.servers.prefixes, s.Prefix)
		if !enabled {
			continue
		}
		if owner, taken := prefixOwners[s.Prefix]; taken && s.Prefix != "" {
			entry.errorf(`has the same prefix as server %q; give one of them another "prefix"`, owner)
		}
		prefixOwners[s.Prefix] = s.Name
		// VS Code's "http" falls back to SSE, and its files rely on that.
		if v.Key == "servers" && s.Transport == TransportHTTP {
			s.Transport = ""
		}
		servers = append(servers, s)
	}
	slices.SortFunc(servers, func(a, b Server) int { return strings.Compare(a.Name, b.Name) })
	return servers, true
}

func readServer(v value) (server Server, enabled bool) {
	// No key carries what is taken from inGo, which is zero for a file.
	inGo := v.r.goServers[v.Key]
	s := serverEntry{Server: Server{
		Name: v.Key, Prefix: v.Key, Attached: inGo.Attached, NotStarted: inGo.NotStarted,
		Timeout: defaultTimeout, IdleTimeout: defaultIdleTimeout, Isolation: IsolateCaller, Pin: PinReport,
	}}
	v.r.sensitive = nil
	switch {
	case v.Kind == tree.Scalar:
		s.URL, _ = serverURL.read(v)
	case v.expect(tree.Mapping):
		s.readMapping(v)
	}
	v.r.defaultMaxDuration[s.Name] = 0
	if s.MaxDuration == 0 {
		s.MaxDuration = timeoutsPerCall * s.Timeout
		v.r.defaultMaxDuration[s.Name] = s.MaxDuration
	}
	s.MaxSessions = cmp.Or(s.MaxSessions, defaultMaxSessions)
	s.Secrets = s.findSecrets(inGo.Secrets, v.r.sensitive)
	s.Ordinary = s.findOrdinary(&inGo, v.r.declared)
	if v.r.inGo {
		s.EnvFile = inGo.EnvFile
		s.DirIsDefault = inGo.DirIsDefault
	}
	return s.Server, !s.disabled
}

func (s *serverEntry) readMapping(v value) {
	checkKeys(v, s.fields())
	// A disabled server's other values are not read, so their variables and files need not exist.
	if disabled, ok := v.get("disabled"); ok {
		s.disabled, _ = boolean.read(disabled)
	}
	if s.disabled {
		return
	}
	readKnown(v, s.sharedFields())
	if s.Attached != nil || s.NotStarted != nil {
		s.Transport = TransportInProcess
		return
	}
	if s.readInProcess(v) {
		return
	}
	for _, f := range slices.Concat(s.packFields(), s.httpToolFields()) {
		if member, ok := v.get(f.key); ok {
			member.errorf(`applies only to a server with "builtin", "openapi" or "requests"; remove it`)
		}
	}
	hasURL := v.Child("url") != nil
	hasCommand := v.Child("command") != nil
	switch {
	case hasURL && hasCommand:
		v.errorf(`has both "url" and "command"; keep one of them`)
	case hasURL:
		s.readRemote(v)
		warnUnused(v, s.commandFields(), "command")
	case hasCommand:
		s.readProcess(v)
		readKnown(v, s.credentialFields())
		warnUnused(v, s.urlFields(), "url")
	default:
		v.errorf(`has no "url" or "command"; add one of them`)
	}
	if s.MaxDuration != 0 && s.MaxDuration < s.Timeout && v.Child("timeout") != nil {
		limit, _ := v.get("max_duration")
		limit.warnf(`is shorter than "timeout", which therefore never applies; raise it`)
	}
}

// warnUnused is lenient because clients ignore the keys of the other kind of server.
func warnUnused(v value, fields []field, needs string) {
	for _, f := range fields {
		if member, ok := v.get(f.key); ok && !member.IsBlank() {
			member.warnf("is ignored, as it applies only to a server with a %q; remove it", needs)
		}
	}
}

var transportKind = quoted(orVariable(schema{"enum": []string{
	"stdio", "local", "http", "streamable-http", "streamable_http", "streamableHttp", "sse",
}}), parseTransport)

func parseTransport(text string) (Transport, error) {
	switch tree.Fold(text) {
	case "stdio", "local":
		return TransportStdio, nil
	case "http", "streamablehttp", "streamable", "httpstream":
		return TransportHTTP, nil
	case "sse":
		return TransportSSE, nil
	}
	return "", errors.New("use one of stdio, http, sse")
}

func (s *serverEntry) readTransport(v value) {
	transport, ok := transportKind.read(v)
	if ok && s.Transport != "" && s.Transport != transport {
		v.errorf(`disagrees with "type"; keep one of them`)
	}
	s.Transport = cmp.Or(s.Transport, transport)
}

var prefixPattern = regexp.MustCompile(`^[A-Za-z0-9_-]*$`)

var prefixKind = kind[string]{textSchema, func(v value) (string, bool) {
	if v.Kind == tree.Null {
		v.errorf(`has no value; write "" for no prefix, or remove it to use the server's name`)
		return "", false
	}
	return quoted(textSchema, func(prefix string) (string, error) {
		if !prefixPattern.MatchString(prefix) {
			return "", errors.New(`use only letters, digits, "_" and "-"`)
		}
		return prefix, nil
	}).read(v)
}}

// writePrefix leaves out the default, since a name need not be a valid prefix.
func (s *Server) writePrefix() *tree.Node {
	if s.Prefix == s.Name {
		return nil
	}
	return tree.Text(s.Prefix)
}

func (o *ToolOverride) fields() []field {
	return []field{
		{"name", updatable | visible, "The name to list the tool under. The server's prefix still goes before it.",
			into(&o.Name, nonEmptyText)},
		{"description", updatable | visible, "The description to list in place of the server's.",
			into(&o.Description, nonEmptyText)},
	}
}

func overrideMap() kind[map[string]ToolOverride] {
	s := schema{"anyOf": []schema{mapSchema(objectSchema(new(ToolOverride).fields())), {"const": []string{"*"}}}}
	return kind[map[string]ToolOverride]{s, readOverrides}
}

func readOverrides(v value) (map[string]ToolOverride, bool) {
	if v.Kind == tree.List {
		checkToolSelection(v)
		return nil, false
	}
	overrides := map[string]ToolOverride{}
	renamedFrom := map[string]string{}
	for _, entry := range entries(v, "tool") {
		var o ToolOverride
		readFields(entry, o.fields())
		if other, taken := renamedFrom[o.Name]; taken && o.Name != "" {
			entry.errorf("gets the same name as tool %q; choose another", other)
		}
		renamedFrom[o.Name] = entry.Key
		overrides[entry.Key] = o
	}
	return overrides, len(overrides) > 0
}
