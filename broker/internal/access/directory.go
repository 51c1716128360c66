package access

// Directory has an overlay's accounts. It never changes, and nil has none.
type Directory struct {
	accounts map[Owner]*Account
}

// Account returns the one of that name. While there are none, anybody may do anything.
func (d *Directory) Account(name Owner) *Account {
	if d == nil {
		return unrestricted(name)
	} else if a := d.accounts[name]; a != nil {
		return a
	}
	return &Account{Name: name}
}
