package config

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpgateway/mcp-gateway/internal/tree"
)

// A client's file is rewritten into the gateway's own keys before it is read. The nodes keep their lines,
// so that messages point into the file as it was written. A gateway's own file is left as it is.

// sharedRootKeys are the gateway's keys that clients' files have too, so they do not show whose a file is.
var sharedRootKeys = []string{
	"mcpServers", "servers", "sandbox", "name", "description", "instructions", "admin", "agents", "skills", "prompts",
}

// translate returns the tree of a JSON file in the gateway's own keys.
func (r *reader) translate(root *tree.Node) *tree.Node {
	name := strings.ToLower(filepath.Base(r.path))
	if root.Kind != tree.Mapping || strings.HasPrefix(name, "gateway.") {
		return root
	}
	fields := Default().fields()
	if isBareServers(root, fields) {
		root = (&tree.Node{Line: root.Line}).With("mcpServers", root)
	}
	d := dialect{reader: r, client: cmp.Or(r.client, clientByShape(root))}
	isOwnKey := func(member *tree.Node) bool {
		if d.client.holdsOtherSettings() && tree.Nearest(member.Key, []string{"tenants"}) != "" {
			return true // or the slip would be dropped with the client's other settings, and access left open
		}
		isShared := slices.Contains(sharedRootKeys, member.Key) || d.client == zed && member.Key == "log"
		return slices.Contains(ownKeys(fields), member.Key) && !isShared
	}
	if slices.ContainsFunc(root.Children, isOwnKey) || d.client == noClient && hasOwnServerKey(root) {
		return root
	}
	if isServer(root) {
		r.errorf(root.Line, `the file has one server with no name; write it as {"mcpServers": {"NAME": {...}}}`)
		return nil
	}
	root = d.rootOf(root, fields)
	for _, key := range []string{"mcpServers", "servers"} {
		if servers := root.Child(key); servers != nil && servers.Kind == tree.Mapping {
			root = root.With(key, mapChildren(servers, d.server))
		}
	}
	return root
}

// sharedServerKeys is sharedRootKeys for a server.
var sharedServerKeys = []string{
	"type", "transport", "url", "headers", "command", "args", "env", "envFile", "cwd", "timeout", "disabled", "tools",
	"sandbox", "sandboxEnabled",
}

func hasOwnServerKey(root *tree.Node) bool {
	own := ownKeys(new(serverEntry).fields())
	isOwn := func(m *tree.Node) bool {
		return slices.Contains(own, m.Key) && !slices.Contains(sharedServerKeys, m.Key)
	}
	servers := cmp.Or(root.Child("mcpServers"), root.Child("servers"), new(tree.Node))
	return slices.ContainsFunc(servers.Children, func(s *tree.Node) bool { return slices.ContainsFunc(s.Children, isOwn) })
}

// dialect rewrites the file of one client.
type dialect struct {
	*reader
	// client is known from the file's place, or else guessed from its keys.
	client client
}

var urlKeys = []string{"httpUrl", "serverUrl", "url"}

func isServer(n *tree.Node) bool {
	hasText := func(key string) bool { return n.TextOf(key) != "" }
	return hasText("command") || slices.ContainsFunc(urlKeys, hasText)
}

// isBareServers recognizes servers with nothing around them, as Claude Code's plugins write them.
func isBareServers(root *tree.Node, fields []field) (found bool) {
	for _, member := range root.Children {
		isOurs := slices.Contains(ownKeys(fields), member.Key) && member.Child("command") == nil
		switch {
		case isServer(member) && !isOurs:
			found = true
		case !isRemark(member):
			return false
		}
	}
	return found
}

func clientByShape(root *tree.Node) client {
	servers := root.Child("mcpServers")
	hasHTTPURL := func(server *tree.Node) bool { return server.Child("httpUrl") != nil }
	switch {
	case servers != nil && slices.ContainsFunc(servers.Children, hasHTTPURL):
		return geminiCLI
	case servers != nil || root.Child("servers") != nil:
		return noClient
	case root.Child("context_servers") != nil:
		return zed
	case root.Child("mcp") == nil:
		return noClient
	case root.Child("mcp").Child("servers") != nil && !strings.Contains(root.TextOf("$schema"), "opencode"):
		return vscodeSettings
	}
	return opencode
}

// remarkKey matches the keys that stand in for comments, which JSON lacks, and those that only label a file.
var remarkKey = regexp.MustCompile(`(?i)^(_|//|#|\$)|^(comments?|notes?|version)$`)

func isRemark(member *tree.Node) bool {
	return remarkKey.MatchString(member.Key) && member.Kind != tree.Mapping
}

// urlAlone matches a server that is written as its URL alone.
var urlAlone = regexp.MustCompile(`^(https?://|\$\{)\S+$`)

// mapChildren returns a copy of n with each child changed. A child that becomes nil is left out.
func mapChildren(n *tree.Node, change func(*tree.Node) *tree.Node) *tree.Node {
	copied := *n
	copied.Children = nil
	for _, child := range n.Children {
		if changed := change(child); changed != nil {
			copied.Children = append(copied.Children, changed)
		}
	}
	return &copied
}

// mapText returns a copy of n with the text of each scalar changed.
func mapText(n *tree.Node, change func(string) string) *tree.Node {
	n = mapChildren(n, func(child *tree.Node) *tree.Node { return mapText(child, change) })
	if n.Kind == tree.Scalar {
		n.Text = change(n.Text)
	}
	return n
}

// textAt returns a scalar that messages place where at is.
func textAt(at *tree.Node, text string) *tree.Node {
	return &tree.Node{Kind: tree.Scalar, Text: text, Line: at.Line, KeyLine: at.KeyLine}
}

// rootOf returns the top level without what is the client's own business.
func (d dialect) rootOf(root *tree.Node, fields []field) *tree.Node {
	switch d.client {
	case geminiCLI:
		return d.geminiRoot(root)
	case zed:
		return serversOnly(root, "mcpServers", root.Child("context_servers"))
	case opencode:
		return d.opencodeRoot(root)
	case vscodeSettings:
		return serversOnly(root, "servers", descend(root, "mcp", "servers"))
	case claudeCodeUser:
		return root // isStateKey deals with it
	}
	return d.withoutUnknownKeys(root, fields, "")
}

func serversOnly(root *tree.Node, key string, servers *tree.Node) *tree.Node {
	only := &tree.Node{Line: root.Line}
	return only.With(key, servers)
}

// descend returns the node at a path of keys, or nil.
func descend(n *tree.Node, path ...string) *tree.Node {
	for _, key := range path {
		if n == nil {
			break
		}
		n = n.Child(key)
	}
	return n
}

// restrictionKey matches keys that may hold back tools or servers. To ignore one would offer more than the client does.
var restrictionKey = regexp.MustCompile(
	`(?i)tools|allow|deny|denied|block|exclu|inclu|able|active|filter|permission|polic|read.?only|restrict|sandbox`)

// withoutUnknownKeys drops the keys that a client would pass over. It leaves in, to be refused, one that looks like
// a slip or a restriction.
func (d dialect) withoutUnknownKeys(n *tree.Node, fields []field, where string) *tree.Node {
	unknown := unknownKeys(value{Node: n}, fields)
	return mapChildren(n, func(member *tree.Node) *tree.Node {
		switch {
		case !slices.Contains(unknown, member) || strings.HasPrefix(member.Key, anchorPrefix):
			return member
		case isRemark(member):
			return nil
		case tree.Nearest(member.Key, ownKeys(fields)) != "":
			return member
		case !IsSwitchedOn(member) && !isOff(member):
			return nil
		case restrictionKey.MatchString(member.Key):
			return member
		}
		d.warnf(member.KeyLine, "key %s%s is ignored, as the gateway does not know it", tree.QuoteKey(member.Key), where)
		return nil
	})
}

func isOff(n *tree.Node) bool { return n != nil && n.Kind == tree.Scalar && n.Text == "false" }

// server returns one server in the gateway's keys, or nil for what is none.
func (d dialect) server(s *tree.Node) *tree.Node {
	if isRemark(s) && (s.Key == "$schema" || !urlAlone.MatchString(s.Text)) {
		return nil
	}
	if s.Kind != tree.Mapping {
		return s
	}
	if !isDisabled(s) {
		return d.enabledServer(s)
	}
	// An admin may switch it on, so its settings are kept, unless they would be refused.
	d.reader = &reader{opts: d.opts, client: d.reader.client}
	kept := d.enabledServer(s.With("enabled", nil))
	if kept == nil || len(d.errors)+len(unknownKeys(value{Node: kept}, new(serverEntry).fields())) > 0 {
		kept = &tree.Node{Key: s.Key, KeyLine: s.KeyLine, Line: s.Line}
	}
	return kept.With("disabled", textAt(s, "true"))
}

func isDisabled(s *tree.Node) bool {
	return isOff(s.Child("enabled")) || isOff(s.Child("isActive")) || s.TextOf("disabled") == "true"
}

func (d dialect) enabledServer(s *tree.Node) *tree.Node {
	if d.client == zed {
		s = d.zedServer(s)
	}
	if s == nil {
		return nil
	}
	s = mapText(s, d.references)
	s = withCommandWords(s)
	s = renamed(s, "environment", "env")
	s = renamed(s, "transportType", "type")
	s = d.withOneAddress(s)
	s = d.withTimeoutUnit(s)
	for _, key := range []string{"isActive", "trust", "watchPaths", "source"} { // these concern only the client
		s = s.With(key, nil)
	}
	where := " in server " + tree.QuoteKey(s.Key)
	d.refuseToolSelection(s, where)
	s = s.With("includeTools", nil).With("excludeTools", nil)
	return d.withoutUnknownKeys(s, new(serverEntry).fields(), where)
}

// renamed moves a value to our key for it, unless that is there already.
func renamed(s *tree.Node, from, to string) *tree.Node {
	if s.Child(to) == nil {
		s = s.With(to, s.Child(from))
	}
	return s.With(from, nil)
}

// withCommandWords splits a command that is a list of the program and its arguments.
func withCommandWords(s *tree.Node) *tree.Node {
	words := s.Child("command")
	if words == nil || words.Kind != tree.List || len(words.Children) == 0 {
		return s
	}
	args := *words
	args.Children = words.Children[1:]
	if more := s.Child("args"); more != nil {
		args.Children = slices.Concat(args.Children, more.Children)
	}
	return s.With("command", words.Children[0]).With("args", &args)
}

// withOneAddress leaves a server the URL or the command that its client would use. If that is not known it leaves both.
func (d dialect) withOneAddress(s *tree.Node) *tree.Node {
	for _, key := range append([]string{"command"}, urlKeys...) {
		if member := s.Child(key); member != nil && member.IsBlank() {
			s = s.With(key, nil)
		}
	}
	if streamable := s.Child("httpUrl"); streamable != nil {
		s = s.With("httpUrl", nil).With("url", streamable).With("type", textAt(streamable, "http"))
	}
	if other := s.Child("serverUrl"); other != nil && s.Child("url") != nil && other.Text != s.TextOf("url") {
		d.errorf(other.KeyLine, `server %s has both "url" and "serverUrl"; keep one of them`, tree.QuoteKey(s.Key))
	}
	s = renamed(s, "serverUrl", "url")
	transport, _ := parseTransport(s.TextOf("type")) // an unknown one is reported when it is read
	if s.TextOf("type") == "remote" {
		return s.With("type", nil).With("command", nil) // either of the HTTP transports
	}
	if s.Child("url") == nil || s.Child("command") == nil {
		return s
	}
	unused := "command"
	switch {
	case transport == TransportStdio || transport == "" && d.client.prefersCommand():
		unused = "url"
	case transport == "" && d.client != geminiCLI:
		return s
	}
	d.warnf(s.Child(unused).KeyLine, "%q in server %s is ignored, as its client ignores it; remove it",
		unused, tree.QuoteKey(s.Key))
	return s.With(unused, nil)
}

// withTimeoutUnit adds the client's unit to a bare number.
func (d dialect) withTimeoutUnit(s *tree.Node) *tree.Node {
	timeout := s.Child("timeout")
	if timeout == nil || timeout.Kind == tree.Null {
		return s.With("timeout", nil)
	}
	number, err := strconv.ParseFloat(timeout.Text, 64)
	if err != nil {
		return s
	}
	timeout = textAt(timeout, strconv.FormatFloat(number, 'f', -1, 64))
	isSmall := number < 1000
	switch {
	case d.client == opencode || number == 0: // opencode's is for listing tools
		return s.With("timeout", nil)
	case d.client == geminiCLI:
		return s.With("timeout", textAt(timeout, timeout.Text+"ms"))
	case d.client == cline || d.client == roo || d.client == zed && isSmall: // Zed's was once milliseconds
		return s.With("timeout", textAt(timeout, timeout.Text+"s"))
	case d.reader.client != noClient:
		return s.With("timeout", timeout) // readTimeout deals with it
	}
	d.warnf(timeout.Line, `"timeout" in server %s is ignored, as %s could be seconds or milliseconds; `+
		`add a unit, such as "%[2]ss"`, tree.QuoteKey(s.Key), timeout.Text)
	return s.With("timeout", nil)
}

func (d dialect) refuseToolSelection(s *tree.Node, where string) {
	const message = `%q%s cannot be honoured; move the list to a tenant's %q, as "server__tool"`
	if only := s.Child("includeTools"); only != nil && only.Kind != tree.Null {
		d.errorf(only.KeyLine, message, only.Key, where, "allow")
	}
	if hidden := s.Child("excludeTools"); hidden != nil && !hidden.IsBlank() {
		d.errorf(hidden.KeyLine, message, hidden.Key, where, "deny")
	}
}

var (
	bareVariable      = regexp.MustCompile(`\$([A-Za-z_]\w*)`)
	opencodeReference = regexp.MustCompile(`\{(env|file):[^}]+\}`)
)

// references returns text with the client's references written as ours.
func (d dialect) references(text string) string {
	literal := Literal(text)
	switch d.client {
	case geminiCLI:
		text = strings.ReplaceAll(text, "${extensionPath}", "${workspaceFolder}")
		return bareVariable.ReplaceAllString(text, "$${$1}")
	case opencode:
		return opencodeReference.ReplaceAllString(literal, "$$$0")
	case zed:
		return literal
	case claudeCodeProject:
		for _, name := range []string{"CLAUDE_PLUGIN_ROOT", "CLAUDE_PROJECT_DIR"} {
			if _, set := d.opts.LookupEnv(name); !set {
				text = strings.ReplaceAll(text, "${"+name+"}", "${workspaceFolder}")
			}
		}
	}
	return text
}
