"""The rules for variables in no clause, under all of Python's control flow."""

import numpy as np

from manylane.omp import jit, omp


def test_what_every_path_assigns_is_lastprivate():
    def run(a):
        out, matched, found, searched, grown = np.zeros(len(a)), 0, 0, 0, 0
        with omp("parallel for schedule(static, 1)"):
            for i in range(len(a)):
                match i % 3:
                    case 0:
                        matched = a[i]
                    case _:
                        matched = -a[i]
                for j in range(len(a)):
                    if a[j] == i:
                        found = j
                        break
                else:
                    found = -1
                k = i
                while k < 9:
                    if a[k] % 2:
                        searched = k
                        break
                    k += 1
                else:
                    searched = -1
                while True:
                    grown = k * k
                    if grown > 200:
                        break
                    k += 1
                out[i] = matched + found + searched + grown
        return out, (matched, found, searched, grown)

    a, compiled = np.arange(50)[::-1] // 2, jit(run)
    np.testing.assert_equal(compiled(a), run(a))
    assert "lastprivate: found, grown, matched, searched" in compiled.report()


def test_what_some_path_leaves_alone_stays_shared():
    @jit
    def run(n):
        matched = found = -1
        with omp("parallel for"):
            for i in range(n):
                match i:
                    case _ if i == 3:
                        matched = i
                for j in range(n):
                    if j == 0 and i != 5:
                        break
                else:
                    found = i
        return matched, found

    assert run(40) == (3, 5)
