package registry

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpgateway/mcp-gateway/config"
)

// None of these lets a name start with "-", or be a path, a URL or an alias.
var (
	npmName      = regexp.MustCompile(`^(@[A-Za-z0-9][\w.-]*/)?[A-Za-z0-9][\w.-]*$`)
	npmVersion   = regexp.MustCompile(`^\d+\.\d+\.\d+(-[A-Za-z0-9.-]+)?(\+[A-Za-z0-9.-]+)?$`)
	pypiName     = regexp.MustCompile(`^[A-Za-z0-9][\w.-]*(\[[\w,-]+\])?$`)
	pypiVersion  = regexp.MustCompile(`^(\d+!)?\d+(\.\d+)*([._-]?(a|b|rc|alpha|beta|post|dev)[._-]?\d*)*(\+[\w.]+)?$`)
	ociReference = regexp.MustCompile(
		`^((?:[a-z0-9][a-z0-9.-]*:\d+/)?[a-z0-9][a-z0-9._/-]*)(?::(\w[\w.-]*))?(@sha256:[0-9a-f]{64})?$`)

	envVariableName = regexp.MustCompile(`^[A-Za-z_][\w.-]*$`)
	// runnerVariable matches the variables that change what npx, uvx or docker run.
	runnerVariable = regexp.MustCompile(
		`(?i)^(path|home|node_options|node_path|pythonpath|pythonhome|bash_env|https?_proxy|` +
			`(ld|dyld|npm_config|uv|pip|docker)_.*)$`)
)

// runner is how one kind of package is started.
type runner struct {
	command string
	// flags go first. A description that repeats one of them, or one of implied, adds nothing.
	flags, implied []string
	// pin returns the package at its exact version, and any flags that say where it comes from.
	pin func(Package) (spec string, source []string, err error)
}

var runners = map[string]runner{
	"npm":  {command: "npx", flags: []string{"-y"}, implied: []string{"--yes"}, pin: pinNPM},
	"pypi": {command: "uvx", pin: pinPyPI},
	"oci":  {command: "docker", flags: []string{"run", "-i", "--rm"}, implied: []string{"--interactive"}, pin: pinOCI},
}

func (p Package) write(w *writer) error {
	run, known := runners[p.RegistryType]
	if !known {
		return errors.New("only npm, pypi and oci packages can be added")
	}
	if kind := p.Transport.Type; kind != "" && kind != "stdio" {
		return fmt.Errorf("it serves %.20q and not stdio; start it yourself, and add its URL", kind)
	}
	spec, source, err := run.pin(p)
	if err != nil {
		return err
	}
	forRunner, err := w.arguments(slices.DeleteFunc(slices.Clone(p.RuntimeArguments), run.hasAlready))
	if err != nil {
		return err
	}
	forServer, err := w.arguments(p.PackageArguments)
	if err != nil {
		return err
	}
	if err := w.environment(p.EnvironmentVariables); err != nil {
		return err
	}

	names := slices.Sorted(maps.Keys(w.Entry.Env))
	// A runner's own arguments and settings can change which program runs, and a path is a grant in the sandbox.
	steersRunner := len(source)+len(forRunner) > 0 || slices.ContainsFunc(names, runnerVariable.MatchString)
	texts := slices.Concat(forServer, slices.Collect(maps.Values(w.Entry.Env)))
	w.Entry.Disabled = steersRunner || p.RegistryType != "oci" && slices.ContainsFunc(texts, mayBePath)
	if p.RegistryType == "oci" {
		// A container gets only the variables that are named. Their values stay off the command line.
		for _, name := range names {
			forRunner = append(forRunner, "-e", name)
		}
	}
	w.Entry.Command = run.command
	w.Entry.Args = slices.Concat(run.flags, source, forRunner, []string{spec}, forServer)
	if p.FileSHA256 != "" {
		w.notef("%s does not check the package against its fileSha256", run.command)
	}
	return nil
}

var webURL = regexp.MustCompile(`^([\w.-]+=)?https?://`)

func mayBePath(text string) bool {
	if webURL.MatchString(text) {
		return false
	}
	_, err := os.Stat(text[strings.LastIndexAny(text, "=:")+1:])
	return strings.Contains(text, "/") || err == nil && strings.Contains(text, ".")
}

func (r runner) hasAlready(arg Input) bool {
	word := arg.Name
	if arg.Type != "named" {
		word = arg.Value
	}
	return slices.Contains(r.flags, word) || slices.Contains(r.implied, word)
}

func (w *writer) arguments(inputs []Input) (args []string, err error) {
	for _, in := range inputs {
		text, err := w.text(in)
		if err != nil {
			return nil, err
		}
		if text == "" {
			continue
		}
		if in.Type == "named" {
			args = append(args, config.Literal(in.Name))
		}
		args = append(args, text)
	}
	return args, nil
}

func (w *writer) environment(inputs []Input) error {
	w.Entry.Env = map[string]string{}
	for _, in := range inputs {
		if !envVariableName.MatchString(in.Name) {
			return fmt.Errorf("%.60q is not the name of a variable", in.Name)
		}
		if in.needsVariable() {
			variable := Variable{Name: w.ownName(in.Name), Description: in.Description, Optional: !in.IsRequired}
			w.Entry.Env[in.Name] = w.refer(variable)
			continue
		}
		text, err := w.text(in)
		if err != nil {
			return err
		}
		if text != "" {
			w.Entry.Env[in.Name] = text
		}
	}
	return nil
}

func pinNPM(p Package) (spec string, source []string, err error) {
	if err := p.check(npmName, npmVersion); err != nil {
		return "", nil, err
	}
	if base := p.otherSource("https://registry.npmjs.org"); base != "" {
		source = []string{"--registry=" + config.Literal(base)}
	}
	return p.Identifier + "@" + p.Version, source, nil
}

func pinPyPI(p Package) (spec string, source []string, err error) {
	if err := p.check(pypiName, pypiVersion); err != nil {
		return "", nil, err
	}
	if base := p.otherSource("https://pypi.org", "https://pypi.org/simple"); base != "" {
		source = []string{"--index=" + config.Literal(strings.TrimSuffix(base, "/simple")) + "/simple"}
	}
	return p.Identifier + "@" + p.Version, source, nil
}

func (p Package) check(name, version *regexp.Regexp) error {
	if !name.MatchString(p.Identifier) {
		return fmt.Errorf("%.100q is not the name of a package", p.Identifier)
	}
	if !version.MatchString(p.Version) {
		return fmt.Errorf("%.40q is not an exact version, so it cannot be pinned", p.Version)
	}
	return nil
}

// otherSource returns the package's registry, unless that is one of the usual.
func (p Package) otherSource(usual ...string) string {
	base := strings.TrimRight(p.RegistryBaseURL, "/")
	if slices.Contains(usual, base) {
		return ""
	}
	return base
}

// pinOCI also reads the earlier schemas, in which the host and the tag are apart from the identifier.
func pinOCI(p Package) (spec string, source []string, err error) {
	spec = p.Identifier
	host := httpURL.ReplaceAllString(p.otherSource("https://docker.io"), "")
	if host != "" && !strings.HasPrefix(spec, host+"/") {
		spec = host + "/" + spec
	}
	m := ociReference.FindStringSubmatch(spec)
	if m != nil && m[2] == "" && m[3] == "" && p.Version != "" {
		spec += ":" + p.Version
		m = ociReference.FindStringSubmatch(spec)
	}
	if m == nil {
		return "", nil, fmt.Errorf("%.100q is not the name of an image", spec)
	}
	if tag, digest := m[2], m[3]; digest == "" && (tag == "" || tag == "latest") {
		return "", nil, fmt.Errorf("%.100q has no version or digest, so it cannot be pinned", spec)
	}
	return spec, nil, nil
}
