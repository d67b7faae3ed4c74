package clients

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/mcpgateway/mcp-gateway/config"
)

// Starter is the content of a first configuration and of its env file, which is empty if none is needed.
type Starter struct {
	Config, Env []byte
	// Secrets counts the values that were moved to Env.
	Secrets int
}

type starterFile struct {
	EnvFile string                  `yaml:"env_file,omitempty"`
	Servers map[string]starterEntry `yaml:"mcpServers"`
	Tenants map[string]any          `yaml:"tenants"`
	Admin   map[string]any          `yaml:"admin"`
}

type starterEntry struct {
	Builtin string            `yaml:"builtin,omitempty"`
	Type    config.Transport  `yaml:"type,omitempty"`
	URL     string            `yaml:"url,omitempty"`
	Headers map[string]string `yaml:"headers,omitempty"`
	Command string            `yaml:"command,omitempty"`
	Args    []string          `yaml:"args,omitempty"`
	EnvFile string            `yaml:"envFile,omitempty"`
	Env     map[string]string `yaml:"env,omitempty"`
	Dir     string            `yaml:"cwd,omitempty"`
	Timeout time.Duration     `yaml:"timeout,omitempty"`
	Sandbox any               `yaml:"sandbox,omitempty"`
}

// Starter returns a configuration of the imported servers, with one tenant that may use them all,
// and an admin. It is given only the hashes of their keys.
func (im *Import) Starter(envPath, tenant, keyHash, adminKeyHash string) (Starter, error) {
	defaults, err := config.Server{Name: "any", Command: "any"}.Complete()
	if err != nil {
		return Starter{}, err
	}
	v := &envFile{reserved: append(slices.Clone(im.kept), KeyVariable)}
	file := starterFile{Servers: map[string]starterEntry{}, Tenants: map[string]any{tenant: map[string]any{
		"allow": []string{"*"}, "keys": []map[string]string{{"name": "first", "sha256": keyHash}},
	}}}
	file.Admin = map[string]any{"access": config.AccessWrite, "sha256": adminKeyHash}
	for _, s := range im.Servers {
		if s.Timeout == defaults.Timeout {
			s.Timeout = 0
		}
		file.Servers[s.Name] = v.entry(s)
	}
	if len(im.Servers) == 0 {
		file.Servers[config.BuiltinCore] = starterEntry{Builtin: config.BuiltinCore}
	}
	env := v.file()
	for _, name := range im.Unset() {
		env += fmt.Sprintf("# Fill this in, or set it in the environment.\n%s=''\n", name)
	}
	if env != "" {
		file.EnvFile = config.Literal(envPath)
	}
	text := bytes.NewBufferString("# Check this file with \"gateway check\", and run it with \"gateway serve\".\n")
	encoder := yaml.NewEncoder(text)
	encoder.SetIndent(2)
	if err := encoder.Encode(file); err != nil {
		return Starter{}, err
	}
	return Starter{text.Bytes(), []byte(env), len(v.names)}, encoder.Close()
}

func (v *envFile) entry(s config.Server) starterEntry {
	// A variable is named after its server, unless its own name has that already.
	named := func(what string) string {
		if strings.HasPrefix(strings.ToUpper(what), strings.ToUpper(s.Name)+"_") {
			return what
		}
		return s.Name + "_" + what
	}
	textsOf := func(m map[string]string, holder func(map[string]string) config.Server) map[string]string {
		written := map[string]string{}
		for _, name := range slices.Sorted(maps.Keys(m)) {
			written[name] = v.configText(m[name], named(name), holder(map[string]string{name: m[name]}))
		}
		return written
	}
	env := maps.Clone(s.Env)
	maps.DeleteFunc(env, func(name, _ string) bool { return slices.Contains(s.EnvFile.Names, name) })
	e := starterEntry{
		URL: v.configText(s.URL, named("url_secret"), config.Server{URL: s.URL, Secrets: s.Secrets}),
		Headers: textsOf(s.Headers, func(m map[string]string) config.Server {
			return config.Server{Headers: m, Secrets: s.Secrets}
		}),
		Env: textsOf(env, func(m map[string]string) config.Server {
			// Clients keep credentials here under any name, so only what is plainly none stays.
			secrets := slices.DeleteFunc(slices.Collect(maps.Values(m)), plainSetting.MatchString)
			return config.Server{Env: m, Secrets: secrets}
		}),
		Command: pathText(s.Command), Dir: pathText(s.Dir), EnvFile: pathText(s.EnvFile.Path), Timeout: s.Timeout,
		Sandbox: sandboxEntry(s.Sandbox),
	}
	if s.URL != "" {
		e.Type = s.Transport
	}
	for i, arg := range s.Args {
		holder := config.Server{Args: []string{arg}, Secrets: s.Secrets}
		if i > 0 && !strings.Contains(s.Args[i-1], "=") && strings.HasPrefix(s.Args[i-1], "-") {
			holder.Args = s.Args[i-1 : i+1] // the flag may say what it is
		}
		e.Args = append(e.Args, v.configText(arg, named("secret"), holder))
	}
	return e
}

// pathText is configText for text that is never a secret.
func pathText(path string) string {
	return marker.ReplaceAllString(config.Literal(path), "$${$1}")
}
