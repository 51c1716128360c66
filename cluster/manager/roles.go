package manager

import (
	"fmt"
	"slices"
	"strings"
)

// AllRoles are those of a node that is given none.
var AllRoles = []string{"access", "routing", "manager"}

func (x *Node) roles() []*bool { return []*bool{&x.Access, &x.Routing, &x.Manager} }

// Roles returns the names of the node's.
func (x *Node) Roles() (names []string) {
	for i, has := range x.roles() {
		if *has {
			names = append(names, AllRoles[i])
		}
	}
	return names
}

// AddRoles gives the node roles, by name.
func (x *Node) AddRoles(names []string) error {
	for _, name := range names {
		i := slices.Index(AllRoles, strings.ToLower(strings.TrimSpace(name)))
		if i < 0 {
			return fmt.Errorf("%.40q is not a role; there are %s", name, strings.Join(AllRoles, ", "))
		}
		*x.roles()[i] = true
	}
	return nil
}
