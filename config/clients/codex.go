package clients

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/BurntSushi/toml"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/internal/textfile"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
)

type codexServer struct {
	Command, URL, Cwd string
	Args              []string
	Env               map[string]string
	Enabled           *bool
	EnvVars           []codexVariable   `toml:"env_vars"`
	Headers           map[string]string `toml:"http_headers"`
	EnvHeaders        map[string]string `toml:"env_http_headers"`
	BearerVariable    string            `toml:"bearer_token_env_var"`
	Timeout           float64           `toml:"tool_timeout_sec"`
	EnabledTools      []string          `toml:"enabled_tools"`
	DisabledTools     []string          `toml:"disabled_tools"`
}

// codexVariable is a variable to pass on, written as its name or as {name, source}.
type codexVariable struct {
	name     string
	isRemote bool
}

// UnmarshalTOML implements toml.Unmarshaler.
func (v *codexVariable) UnmarshalTOML(value any) error {
	if table, ok := value.(map[string]any); ok {
		value = table["name"]
		v.isRemote = table["source"] == "remote"
	}
	v.name, _ = value.(string)
	if v.name == "" {
		return errors.New("an item of env_vars has no name")
	}
	return nil
}

// fromCodex returns the servers of Codex's config.toml as a configuration in JSON.
func fromCodex(path string) ([]byte, error) {
	var file struct {
		Servers map[string]codexServer `toml:"mcp_servers"`
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s is not UTF-8 text; save it as UTF-8", path)
	}
	err = toml.Unmarshal(text, &file)
	if syntax, ok := errors.AsType[toml.ParseError](err); ok {
		// The library's message may quote a secret.
		return nil, fmt.Errorf("%s:%d: not valid TOML", path, syntax.Position.Line)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	servers := map[string]any{}
	for name, s := range file.Servers {
		if s.Enabled != nil && !*s.Enabled {
			continue
		}
		if s.EnabledTools != nil || len(s.DisabledTools) > 0 {
			return nil, fmt.Errorf(`%s: server %q selects tools; import a copy without that, and use a tenant's "allow" or "deny"`, path, name)
		}
		if slices.ContainsFunc(s.EnvVars, func(v codexVariable) bool { return v.isRemote }) {
			return nil, fmt.Errorf(`%s: server %q takes a variable from a remote executor; import a copy without that`, path, name)
		}
		if s.URL != "" && s.Command != "" {
			return nil, fmt.Errorf(`%s: server %q has both "url" and "command"; keep one of them`, path, name)
		}
		servers[name] = s.entry()
	}
	return wire.Marshal(map[string]any{"mcpServers": servers}).Bytes(), nil
}

func (s codexServer) entry() map[string]any {
	env := convert(s.Env, config.Literal)
	headers := convert(s.Headers, config.Literal)
	for _, v := range s.EnvVars {
		if _, overridden := env[v.name]; !overridden {
			env[v.name] = "${" + v.name + "}"
		}
	}
	for header, name := range s.EnvHeaders {
		headers[header] = "${" + name + "}"
	}
	if s.BearerVariable != "" {
		headers["Authorization"] = "Bearer ${" + s.BearerVariable + "}"
	}
	args := make([]string, len(s.Args))
	for i, arg := range s.Args {
		args[i] = config.Literal(arg)
	}
	entry := map[string]any{"command": config.Literal(s.Command), "args": args, "env": env, "cwd": config.Literal(s.Cwd)}
	if s.URL != "" {
		entry = map[string]any{"url": config.Literal(s.URL), "headers": headers}
	}
	if s.Timeout > 0 {
		entry["timeout"] = fmt.Sprintf("%fs", s.Timeout)
	}
	return entry
}

func convert(m map[string]string, change func(string) string) map[string]string {
	changed := map[string]string{}
	for name, text := range m {
		changed[name] = change(text)
	}
	return changed
}
