"""Each way in which a function is entered, or goes on."""
import types


def plain():
    pass


def one_line(): yield 1; yield 2  # noqa: E702, E704


def inner():
    yield 1
    yield 2


def outer():
    yield from inner()


def catching():
    try:
        yield 1
    except KeyError:
        yield 2


def never_run():
    yield 1


@types.coroutine
def pause():
    yield


async def coroutine():
    await pause()
    await pause()


def with_cell(cell):
    yield lambda: cell


for _ in range(20):  # enough for the interpreter to rewrite their instructions
    plain()
    list(one_line())
sum(number for number in range(3))
list(outer())
caught = catching()
next(caught)
caught.throw(KeyError)
caught.close()
never_run().close()
list(coroutine().__await__())
list(with_cell(1))
