"""Price a house from three questions, each chosen in the light of the answers so far.

    python examples/ames_questionnaire.py ames.csv

The file has 2,930 sales in Ames, Iowa (De Cock 2011), with the columns of `ames` in the R package openintro.
"""

import argparse

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from optant.questionnaire import Questionnaire

QUESTIONS = {
    "Overall.Qual": "quality, from 1 to 10",
    "area": "living area",
    "Year.Built": "year built",
    "Garage.Cars": "cars in the garage",
    "Total.Bsmt.SF": "basement area",
    "Garage.Area": "garage area",
    "X1st.Flr.SF": "first floor area",
    "Full.Bath": "bathrooms",
    "Year.Remod.Add": "year remodelled",
    "Lot.Area": "lot area",
}


def main(path, budget):
    sales = pd.read_csv(path, usecols=[*QUESTIONS, "price"]).rename(columns=QUESTIONS)
    # In logarithms, an error is a share of the price.
    X, X_new, y, y_new = train_test_split(sales.drop(columns="price"), np.log(sales["price"]), random_state=0)
    model = Questionnaire(budget, random_state=0).fit(X, y)
    print(model.summary())

    error = np.sqrt(np.mean((model.predict(X_new) - y_new) ** 2))
    print(f"\nRMSE of the log price on {len(y_new):,} other houses: {error:.3f}")
    print("How many of them are asked")
    for question, share in model.asked(X_new).mean().sort_values(ascending=False).items():
        print(f"  {question:<24}{share:4.0%}")

    for house in (y_new.idxmin(), y_new.idxmax()):
        print(f"\nA house that sold for ${sales.loc[house, 'price']:,.0f}")
        answers = {}
        while (question := model.next_question(answers)) is not None:
            answers[question] = X_new.loc[house, question]
            print(f"  {question}? {answers[question]:g}")
        prediction = model.predict_one(answers)
        print(f"  About ${np.exp(prediction.value):,.0f}, give or take {prediction.expected_error:.0%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("path", help="the CSV file")
    parser.add_argument("--budget", type=int, default=3, help="the number of questions")
    options = parser.parse_args()
    main(options.path, options.budget)
