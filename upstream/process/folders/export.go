package folders

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Owned names one owner's lasting folder.
type Owned struct {
	Server string `json:"server"`
	Owner  string `json:"owner"`
}

// Path returns where the folder is.
func (o Owned) Path(dataDir string) string { return filepath.Join(Callers(dataDir), o.Server, o.Owner) }

// File is a folder, a link, or a piece of a regular file, as a backup holds it. Backups store its fields by name.
type File struct {
	Path string      `json:"path"`
	Mode fs.FileMode `json:"mode"`
	// Content is a symbolic link's target, or what a regular file has at Offset. A file ends where its last piece does.
	Content []byte `json:"content,omitempty"`
	Offset  int64  `json:"-"`
	// HasMore says that another piece of the file follows, and IsAbandoned that the rest of it could not be read.
	HasMore     bool `json:"-"`
	IsAbandoned bool `json:"-"`
	// SameAs is the path of an earlier file, to which this is a hard link.
	SameAs string `json:"-"`
}

// Files are those of one folder, each after its parent. A Content is valid only until the next.
type Files = iter.Seq2[File, error]

// Lasting returns the folders of a data directory that belong in a backup, and what kept it from listing others.
func Lasting(dataDir string) (all []Owned, unlisted []error) {
	foldersIn := func(parent string) (names []string) {
		entries, err := os.ReadDir(parent)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			unlisted = append(unlisted, err)
		}
		for _, entry := range entries {
			// Other names are not the gateway's, such as a volume's lost+found, or are its locks.
			if isName(entry.Name()) && !entry.Type().IsRegular() {
				names = append(names, entry.Name())
			}
		}
		return names
	}
	for _, server := range foldersIn(Callers(dataDir)) {
		for _, owner := range foldersIn(filepath.Join(Callers(dataDir), server)) {
			if !strings.HasPrefix(owner, SessionPrefix) && !strings.HasSuffix(owner, homeSuffix) {
				all = append(all, Owned{server, owner})
			}
		}
	}
	return all, unlisted
}

func isName(text string) bool { return text != "" && !notInName.MatchString(text) }

// A folder's owner decides what is in it. These keep the memory of its export fixed, and the time in step with the
// room that it takes on disk.
const (
	pieceSize     = 256 << 10
	namesAtOnce   = 64
	maxPathLength = 4096
	// A file of minLinkedSize or more is read once, whatever hard links it has. maxLinked such files are remembered.
	minLinkedSize = 64 << 10
	maxLinked     = 16 << 10
)

// Export reads the folder, and follows no link out of it. It goes on past what cannot be read, and tells leftOut.
// The files end in an error only if ctx ends.
func (o Owned) Export(ctx context.Context, dataDir string, leftOut func(error)) Files {
	return func(yield func(File, error) bool) {
		e := exporter{ctx: ctx, folder: o.Path(dataDir), yield: yield, leftOut: leftOut, linked: map[inode]string{}}
		var err error
		if e.root, err = os.OpenRoot(e.folder); err == nil {
			defer e.root.Close()
			e.piece = make([]byte, pieceSize)
			err = e.readFolder(".")
		}
		e.note(".", err)
	}
}

type exporter struct {
	ctx     context.Context
	folder  string
	root    *os.Root
	yield   func(File, error) bool
	leftOut func(error)
	stopped bool
	piece   []byte
	linked  map[inode]string
}

type inode struct{ device, number uint64 }

func (e *exporter) emit(file File) {
	if !e.stopped {
		err := e.ctx.Err()
		e.stopped = !e.yield(file, err) || err != nil
	}
}

// note tells of a path that could not be read, unless a running process has just removed it.
func (e *exporter) note(name string, err error) {
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return
	}
	if withPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = withPath.Err
	}
	e.leftOut(fmt.Errorf("%s: %w", filepath.Join(e.folder, name), err))
}

func (e *exporter) readFolder(name string) error {
	folder, err := e.root.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer folder.Close()
	for {
		children, err := folder.Readdirnames(namesAtOnce)
		for _, child := range children {
			if e.stopped {
				return nil
			}
			child = path.Join(name, child)
			e.note(child, e.read(child))
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// read passes over a socket or a pipe.
func (e *exporter) read(name string) error {
	if len(name) > maxPathLength {
		return syscall.ENAMETOOLONG
	}
	info, err := e.root.Lstat(name)
	if err != nil {
		return err
	}
	file := File{Path: name, Mode: info.Mode() & (fs.ModeType | fs.ModePerm)}
	switch file.Mode.Type() {
	case fs.ModeDir:
		e.emit(file)
		return e.readFolder(name)
	case fs.ModeSymlink:
		target, err := e.root.Readlink(name)
		if err != nil {
			return err
		}
		file.Content = []byte(target)
		e.emit(file)
	case 0:
		return e.readRegular(file)
	}
	return nil
}

func (e *exporter) readRegular(file File) error {
	// A process may have put a pipe in the file's place.
	opened, err := e.root.OpenFile(file.Path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer opened.Close()
	info, err := opened.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	stat := info.Sys().(*syscall.Stat_t)
	id := inode{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev has another type on macOS
	if first, ok := e.linked[id]; ok && stat.Nlink > 1 {
		file.SameAs = first
		e.emit(file)
		return nil
	}
	if err := e.readPieces(file, opened, info.Size()); err != nil {
		e.emit(File{Path: file.Path, IsAbandoned: true})
		return err
	}
	if stat.Nlink > 1 && info.Size() >= minLinkedSize && len(e.linked) < maxLinked {
		e.linked[id] = file.Path
	}
	return nil
}

// readPieces leaves out the holes of a sparse file, and whatever is added to the file past size.
func (e *exporter) readPieces(file File, opened *os.File, size int64) error {
	for file.HasMore = true; file.HasMore && !e.stopped; file.Offset += int64(len(file.Content)) {
		file.Offset = nextData(opened, file.Offset, size)
		n, err := opened.ReadAt(e.piece[:min(pieceSize, size-file.Offset)], file.Offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		file.Content = e.piece[:n]
		file.HasMore = err == nil && file.Offset+int64(n) < size
		e.emit(file)
	}
	return nil
}

// nextData returns the first offset, from this one up to size, that is not in a hole.
func nextData(file *os.File, offset, size int64) int64 {
	data, err := file.Seek(offset, unix.SEEK_DATA)
	if errors.Is(err, syscall.ENXIO) {
		data, err = file.Seek(0, io.SeekEnd) // there is no more, and the file may have shrunk
	}
	if err != nil {
		return offset // the file system does not say
	}
	return min(max(data, offset), size)
}
