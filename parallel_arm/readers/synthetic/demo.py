"""The built-in data set: seeded Quest baskets, with the names of groceries."""

from parallel_arm.model.labels import Strings
from parallel_arm.model.options import Options, Reading
from parallel_arm.model.transactions import Rows, Transactions
from parallel_arm.readers.input_file import Source
from parallel_arm.readers.synthetic.quest import Generator, Quest
from parallel_arm.runtime.comm import Comm
from parallel_arm.runtime.context import RunContext

SUPPORT = "1%"

_GROCERIES = """
    almonds apples apricots avocados bacon bagels bananas basil beans beef beer beets biscuits
    blueberries bread broccoli butter cabbage cake carrots cashews celery cereal cheddar cherries
    chicken chickpeas chillies chocolate cider cinnamon cocoa cod coffee cola corn crackers cream
    crisps cucumbers dates eggs feta figs flour garlic ginger grapes ham honey hummus jam juice
    kale ketchup kiwis lamb leeks lemons lentils lettuce limes mangoes mayonnaise melons milk mint
    mozzarella muesli mushrooms mustard noodles oats oil olives onions oranges parsley pasta
    peaches peanuts pears peas pepper pesto pickles pizza plums pork potatoes prawns radishes
    raisins rice rolls salami salmon salt sausages soup spinach sugar tea tofu tomatoes tortillas
    tuna turkey vinegar waffles walnuts water wine yeast yogurt
"""


class Demo:
    """An input that every rank makes its own share of."""

    def find(self, comm: Comm, reading: Reading) -> list[Source]:
        return []

    def load(self, context: RunContext, options: Options, traced: bool = False) -> Transactions:
        names = _GROCERIES.split()
        quest = Quest(1 << 18, 6, 3, items=len(names), patterns=80)
        generator, transactions = Generator(quest), Transactions(context.spill)
        ids = transactions.vocabulary.intern(Strings.of(["", *names]))
        for number in range(context.comm.rank, quest.blocks, context.comm.size):
            rows = generator.block(number)
            transactions.add(Rows(rows.offsets, ids[rows.items]))
        transactions.description = "the built-in demo data (synthetic baskets)"
        return transactions
