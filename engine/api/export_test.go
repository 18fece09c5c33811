package api

func (r *Row) HasSize() bool   { return r.size != 0 }
func (r *Row) IsListing() bool { return r.size == listing }

// Unread returns how many bytes of a body the layout leaves over, or -1 if it runs out of them.
func (r *Row) Unread(version int16, flexible bool, body []byte) int {
	c := counter{version: version, flexible: flexible, limit: len(body)}
	c.Src = body
	r.layout.skip(&c)
	if !c.Ok() {
		return -1
	}
	return len(c.Src)
}
