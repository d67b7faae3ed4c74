package catalog

import (
	"fmt"
	"slices"
	"sync"

	"github.com/mcpgateway/mcp-gateway/internal/clip"
	"github.com/mcpgateway/mcp-gateway/internal/wire"
)

// Shortened returns c for a client that takes no tool or prompt name longer than limit. A limit of 0 is none.
// Only the listed names change: policy sees the same targets, and the full names still lead to them.
func (c *Catalog) Shortened(limit int) *Catalog {
	if limit == 0 {
		return c
	}
	build, ok := c.shortened.Load(limit)
	if !ok {
		build, _ = c.shortened.LoadOrStore(limit, sync.OnceValue(func() *Catalog { return c.shorten(limit) }))
	}
	return build.(func() *Catalog)()
}

func (c *Catalog) shorten(limit int) *Catalog {
	short := newCatalog(len(c.parts))
	short.merged = c.merged
	short.full = c
	taken := map[string]bool{}
	for _, p := range c.parts {
		entries := p.entries
		changed := false
		for _, kind := range []wire.Kind{wire.Tools, wire.Prompts} {
			entries[kind] = slices.Clone(entries[kind])
			for i, e := range entries[kind] {
				if len(e.Name) > limit {
					entries[kind][i] = c.shortEntry(e, kind, limit, taken)
					changed = true
				}
			}
		}
		if changed {
			p = newPart(p.section, entries)
		}
		short.add(p)
	}
	return short
}

// shortEntry returns a copy of e whose name is cut, and ends in a hash of the whole. It adds that name to taken.
func (c *Catalog) shortEntry(e *Entry, kind wire.Kind, limit int, taken map[string]bool) *Entry {
	stem := clip.Bytes(e.Name, limit-len("_")-digestLength)
	short := e.copy()
	for attempt := 0; c.byName[kind].find(short.Name) != nil || taken[short.Name]; attempt++ {
		short.Name = stem + "_" + digest(e.Name, fmt.Sprint(kind, attempt))
	}
	taken[short.Name] = true
	mapURI := unchanged
	if c.merged {
		mapURI = e.Section.Source.mergedURI
	}
	short.encode(kind, mapURI)
	return short
}
