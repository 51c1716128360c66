package admin

import (
	"cmp"
	"iter"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/belfry-mq/belfry/broker/rest"
)

const usualLimit, maxLimit = 100, 1000

// paged adds the parameters that every list has to a route's own.
func paged(query map[string]string) map[string]string {
	all := map[string]string{"after": `The "next" of the page before.`, "limit": "The most items on a page: 100 unless set, and up to 1000."}
	maps.Copy(all, query)
	return all
}

func limitOf(r *http.Request) (int, error) {
	text := param(r, "limit")
	if text == "" {
		return usualLimit, nil
	}
	limit, err := strconv.Atoi(text)
	if err != nil || limit < 1 || limit > maxLimit {
		return 0, problemf(http.StatusBadRequest, "limit is %.20q, and not a number from 1 to %d", text, maxLimit)
	}
	return limit, nil
}

// firstPage returns as many of the items as the request allows. They begin after its "after", in the order of their keys.
func firstPage[T any](r *http.Request, items iter.Seq[T], key func(T) string) (rest.Page[T], error) {
	result := rest.Page[T]{Items: []T{}}
	limit, err := limitOf(r)
	if err != nil {
		return result, err
	}
	for item := range items {
		if len(result.Items) == limit {
			result.Next = key(result.Items[limit-1])
			break
		}
		result.Items = append(result.Items, item)
	}
	return result, nil
}

// pageOf returns the part of a whole list that the request asks for. It reorders the list.
func pageOf[T any](r *http.Request, all []T, key func(T) string) (rest.Page[T], error) {
	after := param(r, "after")
	all = slices.DeleteFunc(all, func(item T) bool { return key(item) <= after })
	slices.SortFunc(all, func(a, b T) int { return cmp.Compare(key(a), key(b)) })
	return firstPage(r, slices.Values(all), key)
}

// described yields the documents of records.
func described[R, T any](records iter.Seq[R], describe func(R) T) iter.Seq[T] {
	return func(yield func(T) bool) { records(func(r R) bool { return yield(describe(r)) }) }
}

// where yields the items that are to be kept.
func where[T any](items iter.Seq[T], keep func(T) bool) iter.Seq[T] {
	return func(yield func(T) bool) { items(func(item T) bool { return !keep(item) || yield(item) }) }
}
