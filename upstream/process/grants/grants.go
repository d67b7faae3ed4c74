// Package grants works out which files a confined process may use: those of the system, its own program, and those
// that its config names, less those that are the gateway's.
//
// Landlock can only allow, and a right on a folder holds for all beneath it. So a folder that holds something
// which must be withheld is granted entry by entry, around that.
package grants

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/mcpgateway/mcp-gateway/upstream/process/confine"
)

// Request is what is asked for a process. Its paths are absolute, and need not exist.
type Request struct {
	Read, Write []string
	// Code is the system's files and the process's own program. It can be read, and never written.
	Code []string
	// Hidden can be neither read nor written, whatever else is asked. ReadOnly cannot be written.
	Hidden, ReadOnly []string
	// Untrusted are folders that some confined process can write, and so could leave a link in.
	Untrusted []string
	// MakeNothing keeps AddArgs from making a path that is missing.
	MakeNothing bool

	resolver
}

// Grants are the files of a Policy, with what was asked for and is not among them.
type Grants struct {
	confine.Policy
	// Hidden and ReadOnly are the Request's, resolved. ReadOnly includes its Code.
	Hidden, ReadOnly []string
	Withheld         []Withheld
	// Writable are the paths that were asked for to be written.
	Writable []string

	// neighbors are the files and folders that are granted around a protected one.
	neighbors map[fileID]bool
	// newcomers are those of them that may be drafts of a hidden file.
	newcomers    map[string]fileID
	hiddenPlaces func() []Place
	// searched are the paths in which CheckLinks looks.
	searched func() []string
}

// Withheld is a path that is not granted as it was asked for.
type Withheld struct {
	// Asked holds Path, or is it or lies within it.
	Asked, Path string
	Reason      Reason
}

// Reason says why a path is withheld.
type Reason int

// The reasons.
const (
	IsHidden Reason = iota
	IsReadOnly
	IsUntrustedLink
)

// Resolve looks at the files as they are now.
func (r *Request) Resolve() *Grants {
	g := &Grants{Hidden: r.withLinks(r.Hidden), ReadOnly: r.withLinks(slices.Concat(r.ReadOnly, r.Code))}
	g.neighbors = map[fileID]bool{}
	g.newcomers = map[string]fileID{}
	g.hiddenPlaces = sync.OnceValue(func() []Place { return r.locate(r.Hidden) })
	untrusted := r.withLinks(slices.Concat(r.Untrusted, r.Write))
	// No process can write Code, so the links in it are the operator's.
	for _, path := range r.follow(g, r.Code, nil) {
		g.Read = append(g.Read, g.around(path, g.Hidden, true)...)
	}
	for _, path := range r.follow(g, r.Read, untrusted) {
		g.read(path)
	}
	for _, path := range r.follow(g, r.Write, untrusted) {
		g.read(path)
		if !WithinAny(path, g.Hidden) {
			g.note(path, g.ReadOnly, IsReadOnly)
			g.Writable = append(g.Writable, path)
		}
		g.Write = append(g.Write, g.around(path, slices.Concat(g.Hidden, g.ReadOnly), false)...)
	}
	g.Read = unique(g.Read)
	g.searched = sync.OnceValue(func() []string { return outsideSystem(g.Read) })
	g.Write = append(g.Write, devices...)
	return g
}

// Overlap returns a path of Read that holds one of Hidden or ReadOnly, or lies within it.
func (r *Request) Overlap() (asked, protected string, found bool) {
	all := r.withLinks(slices.Concat(r.Hidden, r.ReadOnly))
	for _, asked := range r.Read {
		actual := r.real(asked)
		for _, protected := range all {
			if Within(actual, protected) || Within(protected, actual) {
				return asked, protected, true
			}
		}
	}
	return "", "", false
}

// follow resolves paths, and leaves out those that lead through an untrusted link.
func (r *Request) follow(g *Grants, paths, untrusted []string) (resolved []string) {
	for _, path := range unique(slices.Clone(paths)) {
		if link := r.untrustedLink(path, untrusted); link != "" {
			g.Withheld = append(g.Withheld, Withheld{path, link, IsUntrustedLink})
		} else {
			resolved = append(resolved, r.real(path))
		}
	}
	return unique(resolved)
}

// untrustedLink returns a link on the way to path that a confined process could have made, or "".
// One that stays within the folder which the process has anyway does no harm.
func (r *Request) untrustedLink(path string, untrusted []string) string {
	actual, links := r.resolve(path)
	for _, link := range links {
		for _, folder := range untrusted {
			if link != folder && Within(link, folder) && !Within(actual, folder) {
				return link
			}
		}
	}
	return ""
}

func (g *Grants) read(path string) {
	g.note(path, g.Hidden, IsHidden)
	granted := g.around(path, g.Hidden, true)
	g.Read = append(g.Read, granted...)
	// A socket is granted only by its own name, and never with its folder.
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		g.Sockets = append(g.Sockets, granted...)
	}
}

// note records the protected paths that overlap one that is asked for. Of a program's many, it records the first.
func (g *Grants) note(asked string, protected []string, reason Reason) {
	for _, path := range protected {
		withheld := Withheld{asked, path, reason}
		if Within(asked, path) || Within(path, asked) {
			known := slices.ContainsFunc(g.Withheld, func(w Withheld) bool { return w.Asked == asked && Within(path, w.Path) })
			if !known {
				g.Withheld = append(g.Withheld, withheld)
			}
			if reason == IsReadOnly && !known {
				return
			}
		}
	}
}

// around returns what covers all of path but the protected ones.
func (g *Grants) around(path string, protected []string, listed bool) (granted []string) {
	if WithinAny(path, protected) {
		return nil
	}
	var inside []string
	for _, other := range protected {
		if Within(other, path) {
			inside = append(inside, other)
		}
	}
	if len(inside) == 0 {
		return []string{path}
	}
	// The right to list would show the names in a hidden folder too.
	if listed && !slices.ContainsFunc(inside, isFolder) {
		g.List = append(g.List, path)
	}
	entries, _ := os.ReadDir(path) // what cannot be listed is not granted
	for _, entry := range entries {
		child := filepath.Join(path, entry.Name())
		// A link needs no right, and one on it would go to its target.
		if entry.Type() == fs.ModeSymlink {
			continue
		}
		parts := g.around(child, inside, listed)
		if slices.Equal(parts, []string{child}) && !g.addNeighbor(child) {
			continue
		}
		granted = append(granted, parts...)
	}
	return granted
}

// addNeighbor reports whether a file or folder that lies around a protected one may be granted, and notes it if so.
func (g *Grants) addNeighbor(path string) bool {
	info, err := os.Lstat(path)
	if err != nil {
		return false
	}
	id := idOf(info)
	if !g.neighbors[id] && g.isSecretToo(path, info) {
		return false
	}
	g.neighbors[id] = true
	if g.mayBeDraft(path) {
		g.newcomers[path] = id
	}
	return true
}
