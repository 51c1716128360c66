package home

import (
	"reflect"
	"testing"
)

func FuzzAPlaceIsReadAsItWasWritten(f *testing.F) {
	f.Add("b3-1.ff~0~0")
	f.Add("b3-1.ff~2~1~3~40~7~9")
	f.Add("b3-1.ff~2~1~99~40")
	f.Fuzz(func(t *testing.T, text string) {
		if p, err := ParsePlace(text); err == nil {
			if again, err := ParsePlace(p.String()); err != nil || !reflect.DeepEqual(p, again) {
				t.Errorf("%q is %v, and then %v: %v", text, p, again, err)
			}
		}
	})
}
