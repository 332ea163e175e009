"""The rules for variables in no clause, under all of Python's control flow."""

import numpy as np

from manylane.omp import jit, omp, omp_get_num_threads, omp_get_thread_num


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


def test_any_test_that_picks_one_thread_hands_its_variables_on():
    @jit
    def run(root):
        seen = np.zeros((4, 7))
        with omp("parallel"):
            me, size = omp_get_thread_num(), omp_get_num_threads()
            is_first = me == 0
            if not me:
                a = 1
            if me == size - 1:
                b = 2
            if root == me:
                c = 3
            if me != 1:
                seen[me, 0] = 0
            else:
                d = 4
            if me > 0:
                seen[me, 0] = 0
            else:
                e = 5
            if is_first:
                f = 6
            for turn in range(size):
                if me == turn:
                    own = me
            omp("barrier")
            seen[me] = a, b, c, d, e, f, own
        return seen

    assert run(2).tolist() == [[1, 2, 3, 4, 5, 6, me] for me in range(4)]
