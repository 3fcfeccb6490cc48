-- A table macro takes the table's name as text.
FROM markov_conditional_frequencies(
    '{{ ref("clicks") }}', 'page', order_by := ['ts'], session := ['user_id'], max_order := 2
)
