package install

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpgateway/mcp-gateway/upstream/process"
)

const npxTakesValue = "-p --package -c --call --registry --userconfig --loglevel --cache --prefix --before --tag"

// npx reads "npx [flags] PACKAGE args" and "npx [flags] --package PACKAGE PROGRAM args".
func npx(c *process.Command) *Package {
	options, rest := splitOptions(c.Args, npxTakesValue)
	var specs, flags []string
	for _, o := range options {
		switch o.name {
		case "-p", "--package":
			specs = append(specs, o.value)
		case "-c", "--call", "--no", "--no-install", "--offline", "--prefix":
			return nil
		case "-y", "--yes", "--cache":
		default:
			flags = append(flags, o.words...)
		}
	}
	if len(rest) == 0 {
		return nil
	}
	program := rest[0]
	if specs == nil {
		if ProjectBin(c) != "" {
			return nil
		}
		specs = rest[:1]
		program = ""
	}
	local := localPaths(c.Dir, slices.DeleteFunc(slices.Clone(specs), func(spec string) bool { return !isLocal(spec) })...)
	wanted := slices.Concat(slices.DeleteFunc(slices.Clone(specs), isLocal), local)
	npm := filepath.Join(filepath.Dir(c.Find(c.Program)), "npm")

	install := func(_ context.Context, run func(Step) (string, error), folder string) (string, error) {
		common := []string{"--prefix", folder, "--no-audit", "--no-fund", "--no-update-notifier", "--install-links"}
		// The operator's settings may hold a token for a registry, so no script of the package's runs beside them.
		fetch := Step{
			Program: npm, Dir: folder, Read: slices.Concat(local, npmFiles()),
			Args: slices.Concat([]string{"install", "--ignore-scripts"}, common, npmSettings(c), flags, wanted),
		}
		if _, err := run(fetch); err != nil {
			return "", err
		}
		build := Step{Program: npm, Dir: folder, Args: slices.Concat([]string{"rebuild"}, common, flags)}
		if _, err := run(build); err != nil {
			return "", err
		}
		name, err := npmProgram(folder, program)
		return filepath.Join(folder, "node_modules", ".bin", name), err
	}
	return &Package{
		Name: strings.Join(specs, " "), Args: rest[1:],
		identity: slices.Concat(wanted, flags, []string{program}), maxAge: ageFor(specs), install: install,
	}
}

// npmTLSFile matches "cafile=/path" and, as set for one registry, "//host/:certfile=/path".
var npmTLSFile = regexp.MustCompile(`(?m)^[ \t]*(?://\S*:)?(?:ca|cert|key)file[ \t]*=[ \t]*["']?(/[^"'\r\n;#]*)`)

// npmFiles returns the operator's settings, and the certificates that they name. If npm may not read its cafile, it
// exits without a word.
func npmFiles() (files []string) {
	for _, file := range inHome(".npmrc") {
		files = append(files, file)
		settings, _ := os.ReadFile(file) // there may be none
		for _, match := range npmTLSFile.FindAllStringSubmatch(string(settings), -1) {
			files = append(files, filepath.Clean(strings.TrimSpace(match[1])))
		}
	}
	return files
}

func npmSettings(c *process.Command) []string {
	for name := range c.Env {
		if strings.EqualFold(name, "npm_config_userconfig") {
			return nil
		}
	}
	var flags []string
	for _, file := range inHome(".npmrc") {
		flags = append(flags, "--userconfig", file)
	}
	return flags
}

// ProjectBin returns the node_modules in which npx would find a command's program without a download, or "".
func ProjectBin(c *process.Command) string {
	_, rest := splitOptions(c.Args, npxTakesValue)
	if filepath.Base(c.Program) != "npx" || len(rest) == 0 || isLocal(rest[0]) {
		return ""
	}
	for folder := c.Dir; folder != "/"; folder = filepath.Dir(folder) {
		modules := filepath.Join(folder, "node_modules")
		for _, name := range []string{filepath.Join(".bin", rest[0]), filepath.Join(rest[0], "package.json")} {
			if _, err := os.Stat(filepath.Join(modules, name)); err == nil {
				return modules
			}
		}
	}
	return ""
}

// npmProgram returns the program that was asked for or, as npx does, the package's only one or the one with its name.
func npmProgram(folder, asked string) (string, error) {
	if asked != "" {
		return asked, nil
	}
	var project struct{ Dependencies map[string]string }
	if err := readManifest(folder, ".", &project); err != nil {
		return "", err
	}
	names := slices.Collect(maps.Keys(project.Dependencies))
	if len(names) != 1 {
		return "", fmt.Errorf("npm installed %d packages in place of one", len(names))
	}
	var manifest struct{ Bin any }
	if err := readManifest(folder, path.Join("node_modules", names[0]), &manifest); err != nil {
		return "", err
	}
	own := path.Base(names[0])
	bins, isMap := manifest.Bin.(map[string]any)
	if !isMap || bins[own] != nil {
		return own, nil
	}
	programs := slices.Sorted(maps.Keys(bins))
	files := map[string]bool{}
	for _, file := range bins {
		files[fmt.Sprint(file)] = true
	}
	if len(files) != 1 {
		return "", fmt.Errorf("the package has the programs %q; name one after --package", programs)
	}
	return path.Base(programs[0]), nil
}

// readManifest follows no link out of folder, which the package's scripts could write.
func readManifest(folder, name string, into any) error {
	file, err := os.OpenInRoot(folder, path.Join(name, "package.json"))
	if err != nil {
		return err
	}
	defer file.Close()
	return json.NewDecoder(file).Decode(into)
}
