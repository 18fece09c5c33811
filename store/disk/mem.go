package disk

import (
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"sync"
	"syscall"
)

// Op names a call that changes a Mem.
type Op string

// The calls that a Mem's hook sees.
const (
	OpCreate   Op = "create"
	OpWrite    Op = "write"
	OpTruncate Op = "truncate"
	OpSync     Op = "sync"
	OpRemove   Op = "remove"
	OpRename   Op = "rename"
	OpSyncDir  Op = "syncdir"
)

// Mem is an FS in memory that knows what is not yet durable.
type Mem struct {
	mu       sync.Mutex
	hook     func(Op, string) error
	capacity int64
	files    map[string]*inode // As the running system sees them.
	durable  map[string]*inode
	links    []link // Changes to directories since their last sync.
}

// link removes the name from, points the name to at node, or does both at once.
type link struct {
	from, to string
	node     *inode
}

func (l link) apply(names map[string]*inode) {
	delete(names, l.from)
	if l.to != "" {
		names[l.to] = l.node
	}
}

type inode struct {
	data     []byte
	durable  []byte
	unsynced []edit
}

// edit writes data at a position, or truncates there if data is nil.
type edit struct {
	position int64
	data     []byte
}

func (e edit) apply(content []byte) []byte {
	end := int(e.position) + len(e.data)
	if end > len(content) {
		content = append(content, make([]byte, end-len(content))...)
	}
	if e.data == nil {
		return content[:end]
	}
	copy(content[e.position:], e.data)
	return content
}

// NewMem returns an empty disk of unlimited size.
func NewMem() *Mem { return &Mem{files: map[string]*inode{}, durable: map[string]*inode{}} }

// SetHook has hook called before each change, with no lock held. If it returns
// an error, the call fails with it. A failed write still writes half its bytes.
// A failed sync forgets the writes that it covered, as Linux does: they stay
// readable, later syncs succeed, and they never become durable.
func (m *Mem) SetHook(hook func(op Op, name string) error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.hook = hook
}

// SetCapacity makes files fail to grow past a total of that many bytes; 0 lifts the limit.
func (m *Mem) SetCapacity(bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.capacity = bytes
}

// Used returns the total size of the files.
func (m *Mem) Used() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.used()
}

func (m *Mem) used() (total int64) {
	for _, node := range m.files {
		total += int64(len(node.data))
	}
	return total
}

// Kill returns a copy of the disk as the next process would find it if this
// one died now: everything is there, and no more of it is durable than before.
func (m *Mem) Kill() *Mem {
	m.mu.Lock()
	defer m.mu.Unlock()
	copies := map[*inode]*inode{nil: nil}
	clone := func(n *inode) *inode {
		if _, ok := copies[n]; !ok {
			copies[n] = &inode{slices.Clone(n.data), slices.Clone(n.durable), slices.Clone(n.unsynced)}
		}
		return copies[n]
	}
	after := NewMem()
	for name, node := range m.files {
		after.files[name] = clone(node)
	}
	for name, node := range m.durable {
		after.durable[name] = clone(node)
	}
	for _, l := range m.links {
		after.links = append(after.links, link{l.from, l.to, clone(l.node)})
	}
	return after
}

// CutPower returns a copy of the disk as it might be after a power cut now.
// What was not synced survives by chance: each directory change, and each
// sector of each write.
func (m *Mem) CutPower(rng *rand.Rand) *Mem {
	m.mu.Lock()
	defer m.mu.Unlock()
	odds := func() float64 { return []float64{0, 0.5, 0.97, 1}[rng.IntN(4)] }
	names, keep := maps.Clone(m.durable), odds()
	for _, l := range m.links {
		if rng.Float64() < keep {
			l.apply(names)
		}
	}
	after := NewMem()
	for _, name := range slices.Sorted(maps.Keys(names)) {
		content := slices.Clone(names[name].durable)
		for _, e := range names[name].unsynced {
			keep := odds()
			if e.data == nil && rng.Float64() < keep {
				content = e.apply(content)
			}
			for len(e.data) > 0 {
				n := min(len(e.data), SectorBytes-int(e.position%SectorBytes))
				if rng.Float64() < keep {
					content = edit{e.position, e.data[:n]}.apply(content)
				}
				e = edit{e.position + int64(n), e.data[n:]}
			}
		}
		after.files[name] = &inode{data: content, durable: slices.Clone(content)}
	}
	after.durable = maps.Clone(after.files)
	return after
}

// begin runs the hook and takes the lock.
func (m *Mem) begin(op Op, name string) (err error) {
	m.mu.Lock()
	hook := m.hook
	m.mu.Unlock()
	if hook != nil {
		err = hook(op, name)
	}
	m.mu.Lock()
	if err != nil {
		return &fs.PathError{Op: string(op), Path: name, Err: err}
	}
	return nil
}

func (m *Mem) relink(op Op, name string, l link) error {
	err := m.begin(op, name)
	defer m.mu.Unlock()
	if err != nil {
		return err
	}
	if op == OpCreate && m.files[name] != nil {
		return nil
	}
	if l.node == nil {
		l.node = m.files[name]
		if l.node == nil {
			return &fs.PathError{Op: string(op), Path: name, Err: fs.ErrNotExist}
		}
	}
	l.apply(m.files)
	m.links = append(m.links, l)
	return nil
}

// Open implements FS.
func (m *Mem) Open(name string, create bool) (File, error) {
	m.mu.Lock()
	node := m.files[name]
	m.mu.Unlock()
	switch {
	case node != nil:
		return memFile{m, name, node}, nil
	case !create:
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	if err := m.relink(OpCreate, name, link{to: name, node: new(inode)}); err != nil {
		return nil, err
	}
	return m.Open(name, false)
}

// Remove implements FS.
func (m *Mem) Remove(name string) error { return m.relink(OpRemove, name, link{from: name}) }

// Rename implements FS.
func (m *Mem) Rename(from, to string) error {
	return m.relink(OpRename, from, link{from: from, to: to})
}

// Link implements FS.
func (m *Mem) Link(from, to string) error {
	f, err := m.Open(from, false)
	if err != nil {
		return err
	}
	return m.relink(OpCreate, to, link{to: to, node: f.(memFile).inode})
}

// Pinned implements FS. No other process can read a Mem.
func (m *Mem) Pinned(string) bool { return false }

// List implements FS.
func (m *Mem) List(dir string) (map[string]int64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	sizes := map[string]int64{}
	for name, node := range m.files {
		if path.Dir(name) == dir {
			sizes[path.Base(name)] = int64(len(node.data))
		}
	}
	return sizes, nil
}

// MakeDir implements FS. In a Mem every directory exists.
func (m *Mem) MakeDir(string) error { return nil }

// Path implements FS.
func (m *Mem) Path(name string) string { return name }

// SyncDir implements FS.
func (m *Mem) SyncDir(dir string) error {
	err := m.begin(OpSyncDir, dir)
	defer m.mu.Unlock()
	if err != nil {
		return err
	}
	m.links = slices.DeleteFunc(m.links, func(l link) bool {
		here := path.Dir(max(l.from, l.to)) == dir
		if here {
			l.apply(m.durable)
		}
		return here
	})
	return nil
}

type memFile struct {
	mem  *Mem
	name string
	*inode
}

func (f memFile) ReadAt(p []byte, position int64) (int, error) {
	f.mem.mu.Lock()
	defer f.mem.mu.Unlock()
	n := copy(p, f.data[min(position, int64(len(f.data))):])
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (f memFile) WriteAt(p []byte, position int64) (int, error) {
	err := f.mem.begin(OpWrite, f.name)
	defer f.mem.mu.Unlock()
	if err != nil {
		p = p[:len(p)/2]
	}
	if f.mem.capacity > 0 {
		room := int64(len(f.data)) + max(f.mem.capacity-f.mem.used(), 0) - position
		if room < int64(len(p)) {
			p, err = p[:max(room, 0)], &fs.PathError{Op: string(OpWrite), Path: f.name, Err: syscall.ENOSPC}
		}
	}
	if len(p) > 0 {
		f.change(edit{position, slices.Clone(p)})
	}
	return len(p), err
}

func (f memFile) Truncate(size int64) error {
	err := f.mem.begin(OpTruncate, f.name)
	defer f.mem.mu.Unlock()
	if err == nil {
		f.change(edit{position: size})
	}
	return err
}

func (f memFile) change(e edit) {
	f.data = e.apply(f.data)
	f.unsynced = append(f.unsynced, e)
}

func (f memFile) Sync() error {
	err := f.mem.begin(OpSync, f.name)
	defer f.mem.mu.Unlock()
	if err == nil {
		for _, e := range f.unsynced {
			f.durable = e.apply(f.durable)
		}
	}
	f.unsynced = nil
	return err
}

func (f memFile) SendTo(socket int, position int64, n int) (int, error) {
	return sendCopy(f, socket, position, n)
}

// sendCopy is SendTo for a file that the kernel does not have.
func sendCopy(f io.ReaderAt, socket int, position int64, n int) (int, error) {
	data := make([]byte, n)
	if _, err := f.ReadAt(data, position); err != nil {
		return 0, err
	}
	sent, err := syscall.Write(socket, data)
	return max(sent, 0), err
}

func (f memFile) Close() error { return nil }

// StartSync changes nothing: any unsynced write may already be on the disk.
func (memFile) StartSync(int64, int) error { return nil }
