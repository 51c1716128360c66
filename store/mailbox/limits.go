package mailbox

import "cmp"

// Quota returns the one in force under a policy, which may be nil. Anything below 1 means none.
func (x *Limits) Quota(p *Policy) int64 { return cmp.Or(p.GetQuotaBytes(), x.GetQuotaBytes()) }

// Lifetime is Quota for the lifetime of a lane's items.
func (x *Limits) Lifetime(p *Policy, priority Priority) int64 {
	if p.GetDead() {
		return x.GetLifetimeMs()
	}
	class := x.class(priority)
	return cmp.Or(p.GetClassLifetimesMs()[class.GetName()], p.GetLifetimeMs(), class.GetLifetimeMs(), x.GetLifetimeMs())
}

func (x *Limits) class(priority Priority) *Class {
	if int(priority) < len(x.GetClasses()) {
		return x.Classes[priority]
	}
	return nil
}
