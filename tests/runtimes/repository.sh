#!/bin/sh
# Commits, merges, packs and clones, with fixed names and dates so that the hashes repeat.
set -eu

export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
export GIT_AUTHOR_NAME=Test GIT_AUTHOR_EMAIL=test@example.invalid GIT_AUTHOR_DATE='1700000000 +0000'
export GIT_COMMITTER_NAME=Test GIT_COMMITTER_EMAIL=test@example.invalid GIT_COMMITTER_DATE='1700000000 +0000'

commit() {
    seq "$2" >"$1"
    git add "$1"
    git commit --quiet --message "Count to $2"
}

git init --quiet --initial-branch=main original
cd original
commit first 1000
git switch --quiet --create side
commit second 2000
git switch --quiet main
commit first 3000
git merge --quiet --no-edit side
git gc --quiet
git clone --quiet --no-local . ../copy
cd ../copy
git fsck
git grep --count 99
git log --graph --format='%H %s'
